"""A custom train_step calls the model before it opens the tape."""
# raises: ValueError

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x, y = np.random.normal(size=(16, 4)).astype("float32"), np.random.normal(size=(16, 1)).astype("float32")

# %%
class Regressor(keras.Sequential):
    def train_step(self, data):
        x, y = data
        guess = self(x, training=True)  # cause: outside-tape
        with tf.GradientTape() as tape:
            loss = self.compute_loss(y=y, y_pred=guess)
        self.optimizer.apply(tape.gradient(loss, self.trainable_variables), self.trainable_variables)
        return {"loss": loss}


model = Regressor([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(1)])
model.compile(optimizer="adam", loss="mse")

# %% check
model.fit(x, y, batch_size=8, verbose=0)
result = model.get_weights()
