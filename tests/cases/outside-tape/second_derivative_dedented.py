"""The first derivative is taken after the outer tape has closed."""
# compiles: yes

import tensorflow as tf

x = tf.Variable([0.5, 1.0, 1.5], name="x")

# %% check
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        y = tf.sin(x) * x
slope = inner.gradient(y, x)  # cause: outside-tape
result = outer.gradient(slope, x)
