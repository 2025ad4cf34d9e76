"""Under fit, a loss adds a rounded error rate to the cross-entropy."""

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(32, 4)).astype("float32")
y = (x[:, :1] > 0).astype("float32")

# %%
def strict_loss(y_true, y_pred):
    wrong = keras.ops.abs(y_true - keras.ops.round(y_pred))  # cause: no-gradient-op
    return keras.losses.binary_crossentropy(y_true, y_pred) + 3.0 * keras.ops.mean(wrong, axis=-1)


model = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(1, activation="sigmoid")])
model.compile(optimizer="adam", loss=strict_loss)

# %% check
model.fit(x, y, batch_size=16, epochs=2, verbose=0)
result = model.get_weights()
