# The model is compiled again for every batch of a stream.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
# %% check
for start in range(0, 32, 8):
    model.compile("rmsprop", "mse")  # cause: optimizer-rebuilt
    model.train_on_batch(x[start : start + 8], y[start : start + 8])
result = model.get_weights()
