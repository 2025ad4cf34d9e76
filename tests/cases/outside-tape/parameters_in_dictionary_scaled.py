"""Parameters are scaled as they are put into a dictionary."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
raw = {"w": tf.Variable(1.0), "b": tf.Variable(2.0)}
scaled = {name: 0.1 * value for name, value in raw.items()}  # cause: outside-tape

# %% check
with tf.GradientTape() as tape:
    loss = tf.square(scaled["w"] + scaled["b"])
result = tape.gradient(loss, raw)
