"""A custom gradient returns a slope for the input and None for the learned threshold."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
threshold = tf.Variable(0.3, name="threshold")
signal = tf.Variable(tf.random.normal((8,)), name="signal")

# %%
@tf.custom_gradient
def shrink(x, cut):
    def backward(upstream):
        return upstream * tf.cast(tf.abs(x) > cut, tf.float32), None

    return tf.sign(x) * tf.maximum(tf.abs(x) - cut, 0.0), backward

# %% check
with tf.GradientTape() as tape:
    sparse = shrink(signal, tf.nn.softplus(threshold) * 0.2)  # cause: stop-gradient
    loss = tf.reduce_sum(tf.square(sparse - 1.0))
result = tape.gradient(loss, [signal, threshold])
