# Most channels of a convolution start with a bias far below their inputs.
# says: 19 of the 20 units
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
start = keras.initializers.Constant([0.5] + [-9.0] * 19)
net = keras.Sequential(
    [keras.Input((4, 4, 1)), layers.Conv2D(20, 3, bias_initializer=start), layers.ReLU(), layers.Flatten(), layers.Dense(1)]
)
opt, X = keras.optimizers.Adam(0.01), tf.random.uniform((16, 4, 4, 1))


@tf.function
def step(X):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(X) - X[:, 0, 0]))  # cause: dead-units
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))


# %% check
for _ in range(6):
    step(X)
result = net.get_weights()
