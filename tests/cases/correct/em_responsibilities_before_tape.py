"""An E-step runs before the tape, on data and parameters."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
means, data = tf.Variable([-1.0, 1.0]), tf.random.normal((10, 1))

# %% check
for _ in range(3):
    shares = tf.nn.softmax(-((data - means) ** 2))
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(shares * (data - means) ** 2)
    means.assign_sub(0.01 * tape.gradient(loss, means))
result = means.numpy()
