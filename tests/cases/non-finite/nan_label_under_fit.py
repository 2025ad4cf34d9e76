# One label is missing.
# says: `prices`
# never says: `rooms` holds
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(4, "relu"), layers.Dense(1)])
net.compile("adam", "mse")
rooms, prices = np.random.rand(24, 3), np.random.rand(24)
prices[13] = np.nan

# %% check
log = net.fit(x=rooms, y=prices, batch_size=4, shuffle=False, verbose=0)  # cause: non-finite
result = net.get_weights()
