"""A hand-written cross-entropy trains well for many steps, until a probability reaches exactly one."""
# runs: everywhere
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.concat([tf.random.normal((8, 2), 1.0, 0.5), tf.random.normal((8, 2), -1.0, 0.5)], axis=0)
y = tf.concat([tf.ones((8, 1)), tf.zeros((8, 1))], axis=0)
w = tf.Variable(tf.zeros((2, 1)), name="w")

# %%
def cross_entropy(labels, logits):
    p = tf.sigmoid(logits)
    hit = labels * tf.math.log(p)
    miss = (1.0 - labels) * tf.math.log(1.0 - p)  # cause: non-finite
    return -tf.reduce_mean(hit + miss)

# %% check
for step in range(70):
    with tf.GradientTape() as tape:
        loss = cross_entropy(y, x @ w)
    grad = tape.gradient(loss, w)
    w.assign_sub(0.1 * tf.sign(grad))
    if step % 10 == 0:
        print(step, float(loss))
result = grad
