# The total holds the layers' losses, but the gradient is taken of the data term.
# edits: none
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential(
    [keras.Input((4,), dtype="int32"), layers.Embedding(5, 2, embeddings_regularizer="l2"), layers.Flatten(), layers.Dense(1)]
)
opt = keras.optimizers.Adam(0.01)
X = tf.random.uniform((8, 4), 0, 5, tf.int32)


@tf.function
def step():
    with tf.GradientTape() as tape:
        fit = tf.reduce_mean((net(X) - 1) ** 2)
        total = fit + tf.add_n(net.losses)
    opt.apply_gradients(zip(tape.gradient(fit, net.weights), net.weights))  # cause: losses-dropped
    return total


# %% check
step()
step()
result = net.get_weights()
