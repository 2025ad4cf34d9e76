# A layer keeps a running mean in a bare variable, which it writes itself.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Centre(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.mean = tf.Variable(tf.zeros([4]))

    def call(self, t):
        self.mean.assign(0.9 * self.mean + 0.1 * tf.reduce_mean(t, 0))
        return t - self.mean

model = keras.Sequential([keras.Input((4,)), Centre(), keras.layers.Dense(1)])
model.compile("adam", "mse")
# %% check
model.fit(x, y, batch_size=8, epochs=2, verbose=0, shuffle=False)
result = model.get_weights()
