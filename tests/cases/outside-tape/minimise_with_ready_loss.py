# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(1.0)
def train(loss_value):
    with tf.GradientTape() as tape:
        tape.watch(w)
    return tape.gradient(loss_value, w)
# %% check
result = train((w - 3) ** 2)  # cause: outside-tape
