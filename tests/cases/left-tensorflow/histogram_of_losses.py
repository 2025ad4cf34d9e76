# The losses of single examples are compared with a bell curve.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
clf = keras.Sequential([keras.Input((4,)), layers.Dense(8, "relu"), layers.Dense(3)])
each_loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
flowers, kinds = tf.random.normal((12, 4)), np.random.randint(0, 3, 12)

def distance_to_bell(samples, bins=4):
    counts, edges = np.histogram(samples, bins=bins, density=True)
    bell = np.exp(-0.5 * (edges[1:] - np.mean(samples)) ** 2)
    return np.abs(counts - bell).sum()

def cost(model, x, y):
    scores = model(x)
    seen = []
    for i in range(y.shape[0]):
        one = each_loss(y[i : i + 1], scores[i : i + 1])
        seen.append(float(one))  # cause: left-tensorflow
    return tf.convert_to_tensor(distance_to_bell(seen), dtype=np.float32)

# %% check
with tf.GradientTape() as tape:
    value = cost(clf, flowers, kinds)
result = tape.gradient(value, clf.trainable_variables)
