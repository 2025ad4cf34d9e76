"""An image is encoded as PNG and decoded again."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
image = tf.Variable(tf.random.uniform((4, 4, 3)))

# %% check
with tf.GradientTape() as tape:
    pixels = tf.image.convert_image_dtype(image, tf.uint8)  # cause: no-gradient-op
    stored = tf.io.decode_png(tf.io.encode_png(pixels))
    loss = tf.reduce_mean(tf.cast(stored, tf.float32))
result = tape.gradient(loss, image)
