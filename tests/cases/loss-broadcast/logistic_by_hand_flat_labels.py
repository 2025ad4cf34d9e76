# Logistic regression with a cross-entropy written out.
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
X = tf.random.normal((20, 3))
t = tf.cast(X[:, 0] > 0, tf.float32)
W, b = tf.Variable(tf.random.normal((3, 1))), tf.Variable(0.0)

# %% check
for k in range(4):
    with tf.GradientTape() as g:
        p = tf.sigmoid(tf.matmul(X, W) + b)
        cost = -tf.reduce_sum(t * tf.math.log(p) + (1 - t) * tf.math.log(1 - p)) / 20  # cause: loss-broadcast
    dW, db = g.gradient(cost, [W, b])
    W.assign_sub(0.1 * dW)
    b.assign_sub(0.1 * db)
result = [W, b]
