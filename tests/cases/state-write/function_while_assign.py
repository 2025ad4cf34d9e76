"""A tf.while_loop simulation sums its cost into a variable."""
# edits: none
# runs: everywhere
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
gain = tf.Variable(0.4, name="gain")
running_cost = tf.Variable(0.0, trainable=False)

# %%
def advance(step, position, cost):
    position = position - 0.5 * gain * position
    running_cost.assign_add(tf.square(position))  # cause: state-write
    return step + 1, position, cost

@tf.function
def tune(start):
    with tf.GradientTape() as tape:
        _, _, cost = tf.while_loop(lambda step, *_: step < 6, advance, (0, start, 0.0))
        loss = (cost + running_cost) / 6.0
    return tape.gradient(loss, gain)

# %% check
result = tune(tf.constant(2.0))
