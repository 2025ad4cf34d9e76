# A softmax layer follows a dense layer that already has one.
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((5,)), layers.Dense(4, activation="softmax"), layers.Activation("softmax")])
net.compile("adam", "categorical_crossentropy")
X = np.random.randn(32, 5).astype("float32")

# %% check
net.fit(X, keras.utils.to_categorical(X[:, :4].argmax(1), 4), epochs=2, verbose=0)  # cause: logits-mismatch
result = net.get_weights()
