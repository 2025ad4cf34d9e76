# Training goes on in a second cell, after the schedule has decayed to nothing.
# says: schedule
import tensorflow as tf
import tf_keras as keras

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, 4)), "mse")
model.fit(x, y, batch_size=8, verbose=0)
# %% check
model.fit(x, y, batch_size=8, epochs=3, verbose=0)  # cause: not-updated
result = model.get_weights()
