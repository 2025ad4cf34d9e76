"""A compiled force field asks for the gradient of a flattened view of the positions."""

import tensorflow as tf

tf.random.set_seed(0)
positions = tf.random.normal((4, 3))

# %%
@tf.function(input_signature=[tf.TensorSpec((None, 3))])
def forces(r):
    with tf.GradientTape() as tape:
        tape.watch(r)
        energy = tf.reduce_sum(tf.exp(-tf.reduce_sum(r**2, axis=1)))
        flat = tf.reshape(r, [-1])
    return tape.gradient(energy, flat)  # cause: wrong-source

# %% check
result = forces(positions)
