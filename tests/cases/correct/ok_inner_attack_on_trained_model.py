# Adversarial training finds its perturbation in inference mode, without regularisers, and trains with both.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((4,)), layers.Dense(4, kernel_regularizer="l2"), layers.Dropout(0.2), layers.Dense(1)])
opt, X = keras.optimizers.Adam(0.01), tf.random.normal((8, 4))

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        with tf.GradientTape() as inner:
            inner.watch(X)
            attack = tf.reduce_mean((net(X) - 1) ** 2)
        nudge = tf.stop_gradient(0.1 * tf.sign(inner.gradient(attack, X)))
        loss = tf.reduce_mean((net(X + nudge, training=True) - 1) ** 2) + sum(net.losses)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))
result = net.get_weights()
