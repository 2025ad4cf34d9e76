# A Poisson loss and a logarithmic error take logarithms of clipped linear outputs.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(1, bias_initializer=keras.initializers.Constant(4.0))])
X = tf.random.normal((16, 3))
n = tf.round(tf.exp(X[:, :1]))
opt = keras.optimizers.SGD(0.01)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        rate = tf.clip_by_value(net(X), 1e-3, 1e3)
        loss = tf.reduce_mean(rate - n * tf.math.log(rate)) + keras.losses.MeanSquaredLogarithmicError()(n, net(X))
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = net.get_weights()
