# A layer inside a Sequential keeps its gain in a bare variable.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Gain(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.gain = tf.Variable(tf.ones([4]), name="gain")

    def call(self, t):
        return t * self.gain

model = keras.Sequential([keras.Input((4,)), Gain(), keras.layers.Dense(1)])
model.compile("adam", "mse")
# %% check
model.fit(x, y, batch_size=16, verbose=0)  # cause: left-out
result = model.get_weights()
