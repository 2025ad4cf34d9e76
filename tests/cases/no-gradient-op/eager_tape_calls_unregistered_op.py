"""A compiled function with an op that has no gradient is called under a tape."""
# raises: LookupError

import tensorflow as tf

tf.random.set_seed(0)
image = tf.Variable(tf.random.uniform((2, 2, 3)))

@tf.function
def recolour(x):
    return tf.image.adjust_hue(x, 0.1)  # cause: no-gradient-op

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(recolour(image))
result = tape.gradient(loss, image)
