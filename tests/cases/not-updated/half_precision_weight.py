# A float16 variable takes steps that are smaller than its resolution.
# says: float16
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
level = tf.Variable([300.0, 500.0], dtype=tf.float16)
# %% check
for _ in range(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tf.cast(level, tf.float32) - [310.0, 490.0]) ** 2)
    level.assign_sub(0.001 * tape.gradient(loss, level))  # cause: not-updated
result = [level]
