"""A contrast term takes reduce_std of an image that starts flat grey."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
image = tf.Variable(tf.fill((4, 4), 0.5), name="image")
wanted = tf.random.uniform((4, 4))

# %% check
with tf.GradientTape() as tape:
    contrast = tf.math.reduce_std(image)  # cause: non-finite
    loss = tf.reduce_mean(tf.square(image - wanted)) - 0.1 * contrast
result = tape.gradient(loss, image)
