"""Each box is snapped to the pixel grid inside tf.map_fn, which gives zeros."""

import tensorflow as tf

tf.random.set_seed(0)
boxes = tf.Variable(tf.random.uniform((4, 2), 1.0, 9.0), name="boxes")
scale = tf.Variable(1.0, name="scale")

# %%
def area(box):
    snapped = tf.floor(box)  # cause: no-gradient-op
    return scale * snapped[0] * snapped[1]


@tf.function
def gradients():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(tf.map_fn(area, boxes) - 20.0))
    return tape.gradient(loss, [boxes, scale])

# %% check
result = gradients()
