"""A layer picks a hard code in the middle of a model, so only the later layers train."""
# runs: always
import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(32, 6)).astype("float32")

# %%
class PickCode(layers.Layer):
    def call(self, logits):
        index = keras.ops.argmax(logits, axis=-1)  # cause: no-gradient-op
        return keras.ops.one_hot(index, logits.shape[-1])  # allow: no-gradient-op

inputs = keras.Input((6,))
code = PickCode()(layers.Dense(4, name="encoder")(inputs))
model = keras.Model(inputs, layers.Dense(6, name="decoder")(code))
model.compile(optimizer="adam", loss="mse")

# %% check
model.fit(x, x, batch_size=16, epochs=2, verbose=0)
result = model.get_weights()
