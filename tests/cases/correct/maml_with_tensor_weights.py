"""MAML keeps its adapted weights as tensors, so the outer gradient passes through the inner steps."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
weights = [tf.Variable(tf.random.normal((1, 6))), tf.Variable(tf.random.normal((6, 1), stddev=0.3))]
support, query = tf.random.uniform((2, 8, 1), -2.0, 2.0)

# %%
def error(params, x):
    return tf.reduce_mean(tf.square(tf.tanh(x @ params[0]) @ params[1] - tf.sin(x)))

# %% check
with tf.GradientTape() as outer:
    fast = [tf.identity(w) for w in weights]
    for _ in range(2):
        with tf.GradientTape() as inner:
            inner.watch(fast)
            loss = error(fast, support)
        fast = [w - 0.05 * g for w, g in zip(fast, inner.gradient(loss, fast))]
    meta_loss = error(fast, query)
result = outer.gradient(meta_loss, weights)
