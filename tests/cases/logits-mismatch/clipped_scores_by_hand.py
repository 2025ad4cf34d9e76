# A linear model's scores are clipped and logged as if they were probabilities.
# compiles: yes
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
W, b = tf.Variable(tf.random.normal((5, 3))), tf.Variable(tf.zeros(3))
X = tf.random.normal((16, 5))
y = tf.argmax(X[:, :3], 1)
opt = keras.optimizers.SGD(0.01)


def cross_entropy(pred, truth):
    truth = tf.one_hot(truth, 3)
    pred = tf.clip_by_value(pred, 1e-9, 1.0)
    return tf.reduce_mean(-tf.reduce_sum(truth * tf.math.log(pred), 1))  # cause: logits-mismatch


# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = cross_entropy(tf.matmul(X, W) + b, y)
    opt.apply_gradients(zip(tape.gradient(loss, [W, b]), [W, b]))
result = [W, b]
