# A schedule of the user's own floors its factor to zero, under fit.
# says: rate
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Decay(keras.optimizers.schedules.LearningRateSchedule):
    def __call__(self, step):
        return 0.01 * tf.cast(1 // (step + 2), tf.float32)
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
model.compile(keras.optimizers.Adam(Decay()), "mse")
# %% check
model.fit(x, y, batch_size=4, epochs=2, verbose=0, shuffle=False)  # cause: not-updated
result = model.get_weights()
