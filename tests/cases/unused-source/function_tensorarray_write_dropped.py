"""A traced loop throws away the result of TensorArray.write, so the loss ignores the weights."""
# runs: everywhere
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w_in = tf.Variable(tf.random.normal((3, 4), stddev=0.5), name="w_in")
w_state = tf.Variable(tf.random.normal((4, 4), stddev=0.5), name="w_state")
sequence = tf.random.normal((5, 2, 3))
target = tf.random.normal((5, 2, 4))

# %%
def unroll(inputs):
    state = tf.zeros((2, 4))
    states = tf.TensorArray(tf.float32, size=5, element_shape=(2, 4))
    for t in tf.range(5):
        state = tf.tanh(inputs[t] @ w_in + state @ w_state)
        states.write(t, state)
    return states.stack()

@tf.function
def gradients(inputs):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(unroll(inputs) - target))
    return tape.gradient(loss, [w_in, w_state])  # cause: unused-source

# %% check
result = gradients(sequence)
