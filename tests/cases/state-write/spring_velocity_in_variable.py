"""A spring simulation carries its position as a tensor and its velocity in a variable."""
# compiles: yes

import tensorflow as tf

stiffness = tf.Variable(2.0, name="stiffness")
velocity = tf.Variable(0.0, trainable=False)

# %% check
with tf.GradientTape() as tape:
    position = tf.constant(1.0)
    for step in range(8):
        faster = velocity - 0.1 * stiffness * position
        position = position + 0.1 * faster
        velocity.assign(faster)  # cause: state-write
    loss = tf.square(position - 0.5)
result = tape.gradient(loss, stiffness)
