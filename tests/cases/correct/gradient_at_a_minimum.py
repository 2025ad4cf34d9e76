"""A tutorial takes derivatives at points where they are zero."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
x = tf.Variable(0.0)

# %% check
with tf.GradientTape() as tape:
    y = x**2
result = tape.gradient(y, x)
