import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
def forward():
    global out
    out = w * 3  # cause: outside-tape
# %% check
forward()
shown = float(out)
with tf.GradientTape() as tape:
    loss = out ** 2
result = tape.gradient(loss, w)
