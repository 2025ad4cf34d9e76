"""A Keras metric object does the work of the loss."""
# raises: ValueError

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.normal(size=(16, 1)).astype("float32")

# %%
rmse = keras.metrics.RootMeanSquaredError()


def rmse_loss(y_true, y_pred):
    rmse.update_state(y_true, y_pred)  # cause: state-write
    return rmse.result()


model = keras.Sequential([keras.Input((4,)), layers.Dense(1)])
model.compile(optimizer="sgd", loss=rmse_loss)

# %% check
model.fit(x, y, batch_size=8, verbose=0)
result = model.get_weights()
