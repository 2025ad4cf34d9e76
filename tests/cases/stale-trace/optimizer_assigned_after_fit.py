# A new optimizer is assigned to a model that has been fitted.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
model.compile(keras.optimizers.Adam(0.05), "mse")
# %% check
model.fit(x, y, batch_size=16, verbose=0)
first, model.optimizer = model.optimizer, keras.optimizers.SGD(0.001)
model.fit(x, y, batch_size=16, epochs=3, verbose=0)  # cause: stale-trace
result = model.get_weights()
