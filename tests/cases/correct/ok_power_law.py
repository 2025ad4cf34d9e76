# Exponents multiply the logarithms of clipped features.
# compiles: yes
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
X = tf.random.uniform((16, 3), 0.1, 2.0)
y = tf.math.log(X[:, 0])
a = tf.Variable(tf.ones(3))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        fit = tf.reduce_sum(a * tf.math.log(tf.clip_by_value(X, 1e-3, 10.0)), 1)
        loss = tf.reduce_mean((fit - y) ** 2)
    a.assign_sub(0.1 * tape.gradient(loss, a))
result = a
