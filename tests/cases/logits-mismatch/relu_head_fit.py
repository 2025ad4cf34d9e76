# A classifier ends in a ReLU.
# edits: none
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((5,)), layers.Dense(3, activation="relu", bias_initializer="ones")])
net.compile("adam", loss=keras.losses.sparse_categorical_crossentropy)
X = np.random.randn(32, 5).astype("float32")

# %% check
net.fit(X, X[:, :3].argmax(1), epochs=2, verbose=0)  # cause: logits-mismatch
result = net.get_weights()
