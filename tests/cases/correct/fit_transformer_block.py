"""A transformer block with dropout and class weights trains under fit, after an earlier fit."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
tokens = np.random.randint(0, 12, (16, 5))
y = tokens[:, 0] % 2
ids = keras.Input((5,), dtype="int32")
h = layers.Embedding(12, 4)(ids)
h = layers.LayerNormalization()(h + layers.MultiHeadAttention(2, 2, dropout=0.1)(h, h, use_causal_mask=True))
model = keras.Model(ids, layers.Dense(2, activation="softmax")(layers.GlobalMaxPooling1D()(h)))
model.compile(optimizer=keras.optimizers.AdamW(clipnorm=1.0), loss="sparse_categorical_crossentropy", metrics=["accuracy"])
model.fit(tokens, y, batch_size=8, class_weight={0: 1.0, 1: 2.0}, verbose=0)

# %% check
model.fit(tokens, y, batch_size=8, epochs=2, class_weight={0: 1.0, 1: 2.0}, verbose=0)
result = model.get_weights()
