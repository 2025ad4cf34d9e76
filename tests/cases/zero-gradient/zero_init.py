"""Both kernels of a small network start at zero, so each wipes out the other's gradient."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((12, 5))
labels = tf.constant([0, 1, 2, 0] * 3)

# %%
def new_kernel(rows, columns):
    return tf.Variable(tf.zeros((rows, columns)))

w1, w2 = new_kernel(5, 8), new_kernel(8, 3)
b2 = tf.Variable(tf.zeros(3))

def network(batch):
    hidden = tf.tanh(batch @ w1)
    return hidden @ w2 + b2  # cause: zero-gradient

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, network(x)))
result = tape.gradient(loss, [w1, w2, b2])
