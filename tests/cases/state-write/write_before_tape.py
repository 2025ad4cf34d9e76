import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
raw = tf.Variable(0.3); scale = tf.Variable(1.0, trainable=False); opt = keras.optimizers.SGD(0.1)
# %% check
for i in range(2):
    scale.assign(tf.exp(raw))  # cause: state-write|outside-tape
    with tf.GradientTape() as tape:
        loss = (scale - 2) ** 2
    result = tape.gradient(loss, [raw])
