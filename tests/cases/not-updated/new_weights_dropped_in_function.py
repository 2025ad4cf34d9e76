# A compiled step computes new weights into a list of its own.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
weights = [tf.Variable(tf.zeros((4, 1))), tf.Variable(0.0)]
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((x @ weights[0] + weights[1] - y) ** 2)
    grads = tape.gradient(loss, weights)  # cause: not-updated
    updated = [w - 0.1 * g for w, g in zip(weights, grads)]
    return loss
# %% check
result = [step() for _ in range(8)]
