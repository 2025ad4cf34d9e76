"""A block builds a projection layer that its call skips when the widths already match."""
# runs: everywhere
import keras
import numpy as np
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(32, 6)).astype("float32")
y = np.random.randint(0, 3, size=(32,))

# %%
class Residual(layers.Layer):
    def build(self, shape):
        self.inner = layers.Dense(6, activation="gelu")
        self.inner.build(shape)
        self.project = layers.Dense(6, use_bias=False, name="project")
        self.project.build(shape)

    def call(self, h):
        skip = h if h.shape[-1] == 6 else self.project(h)
        return skip + self.inner(h)

model = keras.Sequential([keras.Input((6,)), Residual(), layers.Dense(3, activation="softmax")])
model.compile(optimizer="adam", loss="sparse_categorical_crossentropy", metrics=["accuracy"])

# %% check
model.fit(x, y, batch_size=16, epochs=2, verbose=0)  # cause: unused-source
result = model.get_weights()
