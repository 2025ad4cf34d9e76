"""An F1 score is used as the loss, with several steps to an execution."""
# raises: ValueError

import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(32, 4)).astype("float32")
y = (x[:, :1] > 0).astype("float32")

# %%
def f1_loss(y_true, y_pred):
    called = keras.ops.cast(keras.ops.greater(y_pred, 0.5), "float32")  # cause: no-gradient-op
    hits = keras.ops.sum(called * y_true)
    return 1.0 - 2.0 * hits / (keras.ops.sum(called) + keras.ops.sum(y_true) + 1e-7)


model = keras.Sequential([keras.Input((4,)), layers.Dense(1, activation="sigmoid")])
model.compile(optimizer="adam", loss=f1_loss, steps_per_execution=2)

# %% check
model.fit(x, y, batch_size=8, verbose=0)
result = model.get_weights()
