# `training` is given by position; then only the last layer is tuned, two layers above a Dropout.
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential(
    [
        layers.Dense(6, input_shape=(4,)),
        layers.BatchNormalization(),
        layers.Dropout(0.2),
        layers.Dense(6, "tanh"),
        layers.Dense(1),
    ]
)
opt, top_opt, X = keras.optimizers.SGD(0.01), keras.optimizers.SGD(0.01), tf.random.normal((16, 4))
top = net.layers[-1].trainable_variables

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(X, True) - X[:, :1]))
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(net(X) - X[:, :1]))
    top_opt.apply_gradients(zip(tape.gradient(loss, top), top))
result = net.get_weights()
