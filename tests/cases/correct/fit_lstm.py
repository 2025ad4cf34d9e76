"""A masked embedding and an LSTM train under fit with validation."""
# runs: everywhere
import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
tokens = np.random.randint(1, 20, size=(20, 6))
tokens[::2, 4:] = 0
y = (tokens[:, :1] > 9).astype("float32")

# %%
model = keras.Sequential([keras.Input((6,), dtype="int32"), layers.Embedding(20, 4, mask_zero=True), layers.LSTM(5), layers.Dense(1, activation="sigmoid")])
model.compile(optimizer="sgd", loss="binary_crossentropy", metrics=["accuracy"])

# %% check
model.fit(tokens, y, batch_size=8, epochs=2, validation_split=0.2, verbose=0)
result = model.get_weights()
