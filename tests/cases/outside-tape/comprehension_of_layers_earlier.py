# Style features are computed by a comprehension in an earlier cell.
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
inputs = keras.Input((4,))
first = keras.layers.Dense(3, "tanh")(inputs)
extractor = keras.Model(inputs, [first, keras.layers.Dense(2)(first)])
image = tf.Variable(tf.ones([1, 4]))
style = tf.random.normal([1, 4])

# %%
targets = [t * 1.0 for t in extractor(style)]
current = extractor(image)  # cause: outside-tape
grams = {i: tf.matmul(t, t, transpose_a=True) for i, t in enumerate(current)}

# %% check
with tf.GradientTape() as tape:
    loss = tf.add_n([tf.reduce_sum(grams[i]) - tf.reduce_sum(targets[i]) for i in grams])
result = tape.gradient(loss, image)
