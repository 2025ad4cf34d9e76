# A reshape hides the sigmoid from Keras, so its loss applies another.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((5,)), layers.Dense(4, activation="sigmoid"), layers.Reshape((2, 2))])
net.compile(optimizer="adam", loss=keras.losses.BinaryCrossentropy(from_logits=True))
X = np.random.randn(32, 5).astype("float32")

# %% check
net.fit(X, (X[:, :4] > 0).reshape(-1, 2, 2).astype("float32"), epochs=2, verbose=0)  # cause: logits-mismatch
result = net.get_weights()
