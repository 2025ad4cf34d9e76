# A compiled loss function, called under the tape of a compiled step, adds the layers' losses.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential(
    [keras.Input((4,)), layers.Dense(3, kernel_regularizer="l2", activity_regularizer="l1"), layers.Dropout(0.1), layers.Dense(1)]
)
opt, X = keras.optimizers.Adam(0.01), tf.random.normal((8, 4))


@tf.function
def compute(x):
    return tf.reduce_mean((net(x, training=True) - 1) ** 2) + tf.add_n(net.losses)


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = compute(x)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))


# %% check
step(X)
step(X)
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = compute(X)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))
result = net.get_weights()
