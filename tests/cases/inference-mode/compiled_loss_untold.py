# A compiled loss function calls the model without `training`, under the tape of a compiled step.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((4,)), layers.Dense(3, kernel_regularizer="l1"), layers.Dropout(0.1), layers.Dense(1)])
opt, X = keras.optimizers.Adam(0.01), tf.random.normal((8, 4))


@tf.function
def compute(x):
    return tf.reduce_mean((net(x) - 1) ** 2)  # cause: inference-mode


@tf.function
def step(x):
    with tf.GradientTape() as tape:
        loss = compute(x)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))  # cause: losses-dropped


# %% check
step(X)
step(X)
result = net.get_weights()
