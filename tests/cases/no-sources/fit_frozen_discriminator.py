"""A discriminator frozen after compile stays frozen in Keras 3, so fit has nothing to train."""
# runs: always
import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
samples = np.random.normal(size=(32, 3)).astype("float32")
is_real = (samples[:, :1] > 0).astype("float32")

# %%
model = keras.Sequential([keras.Input((3,)), layers.Dense(6, activation="tanh"), layers.Dense(1, activation="sigmoid")])
model.compile(optimizer="adam", loss="binary_crossentropy")
model.trainable = False
generator = keras.Sequential([keras.Input((2,)), layers.Dense(3)])
stacked = keras.Sequential([generator, model])
stacked.compile(optimizer="adam", loss="binary_crossentropy")

# %% check
model.fit(samples, is_real, batch_size=16, epochs=2, verbose=0)  # cause: no-sources
result = model.get_weights()
