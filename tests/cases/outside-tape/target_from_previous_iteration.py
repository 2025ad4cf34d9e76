"""The gradient is taken of the loss of the step before."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
w = tf.Variable(1.0)

# %% check
previous = None
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = w * w  # cause: outside-tape
    if previous is not None:
        result = tape.gradient(previous, w)
    previous = loss
