"""One tape is asked for a saliency map for each class in turn."""
# raises: RuntimeError

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
x = tf.random.normal((1, 4))

# %% check
with tf.GradientTape() as tape:
    tape.watch(x)
    scores = tf.unstack(model(x)[0])
result = []
for score in scores:
    result.append(tape.gradient(score, x))  # cause: tape-spent
