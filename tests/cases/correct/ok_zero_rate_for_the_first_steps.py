# A stock schedule holds the rate at zero for longer than this run.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
model.compile(keras.optimizers.SGD(keras.optimizers.schedules.PiecewiseConstantDecay([50], [0.0, 0.01])), "mse")
# %% check
model.fit(x, y, batch_size=4, verbose=0, shuffle=False)
result = model.get_weights()
