# A recommender's dot product is fitted with a cross-entropy given by name.
# %%
import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)
u, v = keras.Input((), dtype="int32"), keras.Input((), dtype="int32")
score = layers.Dot(1)([layers.Embedding(9, 4)(u), layers.Embedding(9, 4)(v)])
m = keras.Model([u, v], score)
m.compile(optimizer="adam", loss="binary_crossentropy", metrics=["mae"])
a, b = np.random.randint(0, 9, (2, 32))

# %% check
m.fit([a, b], (a > b).astype("float32"), epochs=2, verbose=0)  # cause: logits-mismatch
result = m.get_weights()
