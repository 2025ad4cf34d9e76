"""A traced decoding loop detaches the context that it is conditioned on."""

import tensorflow as tf

tf.random.set_seed(0)
encode = tf.Variable(tf.random.normal((3, 4), stddev=0.5), name="encode")
recur = tf.Variable(tf.random.normal((4, 4), stddev=0.5), name="recur")
x = tf.random.normal((2, 3))

# %%
@tf.function
def gradients(steps):
    with tf.GradientTape() as tape:
        context = x @ encode
        state = tf.zeros((2, 4))
        for _ in tf.range(steps):
            hint = tf.stop_gradient(context)  # cause: stop-gradient
            state = tf.tanh(state @ recur + hint)
        loss = tf.reduce_mean(tf.square(state - 0.5))
    return tape.gradient(loss, [encode, recur])

# %% check
result = gradients(tf.constant(4))
