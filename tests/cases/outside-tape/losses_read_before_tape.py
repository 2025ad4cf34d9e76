# The model's losses are read before the tape opens.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((4,)), layers.Dense(1, kernel_regularizer="l2")])
opt = keras.optimizers.Adam(0.01)
X = tf.random.normal((8, 4))

# %% check
for _ in range(2):
    decay = tf.add_n(net.losses)  # cause: outside-tape
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((net(X) - 1) ** 2) + decay
    opt.apply_gradients(zip(tape.gradient(loss, net.weights), net.weights))
result = net.get_weights()
