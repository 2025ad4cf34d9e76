"""Forty steps write the weights through the optimizer, clip them and feed the last loss into a schedule."""
# runs: everywhere
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, b = tf.Variable(tf.random.normal((3, 1)), name="w"), tf.Variable(0.0, name="b")
optimizer = keras.optimizers.SGD(0.1)
x = tf.random.normal((16, 3))
y = x @ tf.constant([[1.0], [-2.0], [0.5]]) + 0.3 + tf.random.normal((16, 1), stddev=0.1)

# %% check
for step in range(40):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(x @ w + b - y))
    grads, _ = tf.clip_by_global_norm(tape.gradient(loss, [w, b]), 5.0)
    optimizer.apply_gradients(zip(grads, [w, b]))
    w.assign(tf.clip_by_value(w, -3.0, 3.0))
    if float(loss) < 0.1:
        optimizer.learning_rate = 0.05
result = grads
