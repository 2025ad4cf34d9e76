"""A traced loop writes a TensorArray properly, branches on the data and stops on a comparison."""

import tensorflow as tf

decay = tf.Variable(0.8, name="decay")
push = tf.Variable(0.3, name="push")

# %%
@tf.function
def gradients(start):
    with tf.GradientTape() as tape:
        path = tf.TensorArray(tf.float32, size=0, dynamic_size=True)
        level, i = start, 0
        while level > 0.5 and i < 20:
            if level > 2.0:
                level = level * decay
            else:
                level = level - push
            path = path.write(i, level)
            i += 1
        loss = tf.reduce_sum(tf.map_fn(tf.square, path.stack()))
    return tape.gradient(loss, [decay, push])

# %% check
result = gradients(tf.constant(4.0))
