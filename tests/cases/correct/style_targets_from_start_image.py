"""Style transfer starts from the content photo, takes its targets before the tape, and clips after each step."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
extractor = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(4, 3, activation="tanh")])
photo, painting = tf.random.uniform((2, 1, 8, 8, 3))
optimizer = keras.optimizers.Adam(0.02)

# %%
def gram(maps):
    return tf.einsum("bijc,bijd->bcd", maps, maps) / 36.0

# %% check
canvas = tf.Variable(photo)
content, style = extractor(photo), gram(extractor(painting))
for step in range(3):
    with tf.GradientTape() as tape:
        maps = extractor(canvas)
        loss = tf.reduce_mean(tf.square(maps - content)) + tf.reduce_mean(tf.square(gram(maps) - style))
        loss += 1e-3 * tf.image.total_variation(canvas)[0]
    result = tape.gradient(loss, canvas)
    optimizer.apply_gradients([(result, canvas)])
    canvas.assign(tf.clip_by_value(canvas, 0.0, 1.0))
