# A callback computes the rate with an integer division.
# says: rate
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.01), "mse")
decay = keras.callbacks.LearningRateScheduler(lambda epoch: float(1 // (100 + epoch)))
# %% check
model.fit(x, y, batch_size=8, epochs=3, verbose=0, callbacks=[decay])  # cause: not-updated
result = model.get_weights()
