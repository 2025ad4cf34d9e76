"""A recurrent kernel with unit-variance entries makes the gradient grow at each step back in time."""
# runs: everywhere
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
recurrent = tf.Variable(tf.random.normal((64, 64)), name="recurrent")
readout = tf.Variable(tf.random.normal((64, 1), stddev=0.1), name="readout")
drive = 0.1 * tf.random.normal((50, 4, 64))
target = tf.random.normal((4, 1))

# %%
def run(inputs):
    state = tf.zeros((4, 64))
    for frame in tf.unstack(inputs):
        state = tf.tanh(frame + state @ recurrent)
    return state @ readout

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(tf.square(run(drive) - target))
result = tape.gradient(loss, [recurrent, readout])  # cause: exploding
