# A model's helper object, of a plain class, holds a variable.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Temperature:
    def __init__(self):
        self.log = tf.Variable(0.0)

class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.out, self.temperature = keras.layers.Dense(1), Temperature()

    def call(self, t):
        return self.out(t) * tf.exp(self.temperature.log)

net = Net()
net.compile("adam", "mse")
# %% check
net.fit(x, y, batch_size=16, verbose=0)  # cause: left-out
result = net.get_weights()
