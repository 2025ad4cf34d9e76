# Three heads' losses are listed under the tape, and added after it.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
heads = [keras.Sequential([keras.Input((4,)), layers.Dense(3)]) for _ in range(3)]
weights = [w for h in heads for w in h.trainable_variables]
ce = keras.losses.CategoricalCrossentropy(from_logits=True)
data = tf.data.Dataset.from_tensor_slices((tf.random.normal((10, 4)), tf.one_hot(np.arange(10) % 3, 3))).batch(5)

def per_head(logits, labels):
    out = list()
    for one in tf.unstack(logits):
        out.append(ce(labels, one))
    return out

# %% check
for images, labels in data:
    with tf.GradientTape() as tape:
        logits = tf.stack([h(images) for h in heads])
        parts = per_head(logits, labels)

    total = tf.add_n(parts) / len(parts)  # cause: outside-tape
    result = tape.gradient(total, weights)
