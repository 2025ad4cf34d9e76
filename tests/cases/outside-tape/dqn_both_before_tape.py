import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
q = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)])
s, s2 = tf.random.normal((4, 3)), tf.random.normal((4, 3))
# %% check
goal = 1.0 + 0.9 * tf.reduce_max(q(s2), axis=1)  # allow: outside-tape
now = q(s)[:, 0]  # cause: outside-tape
with tf.GradientTape() as tape:
    loss = tf.reduce_mean((now - goal) ** 2)
result = tape.gradient(loss, q.trainable_variables)
