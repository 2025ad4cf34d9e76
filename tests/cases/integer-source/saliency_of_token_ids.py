"""Word saliency is asked of the token ids rather than their embeddings."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,), dtype="int32"), layers.Embedding(9, 3), layers.Flatten(), layers.Dense(1)])
sentence = tf.constant([[3, 1, 8, 2]])

# %% check
with tf.GradientTape() as tape:
    tape.watch(sentence)
    sentiment = model(sentence)
result = tape.gradient(sentiment, sentence)  # cause: integer-source
