# A generator's BatchNorm is trained without training=True, behind a critic that is not updated.
# never says: dropout
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)
G = keras.Sequential([layers.Dense(4, input_shape=(2,)), layers.BatchNormalization(), layers.Dense(2)])
D = keras.Sequential([layers.Dense(4, "tanh", input_shape=(2,)), layers.Dropout(0.2), layers.Dense(1)])
opt = keras.optimizers.Adam(0.01)


@tf.function
def step(z):
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(D(G(z)))  # cause: inference-mode
    opt.apply_gradients(zip(tape.gradient(loss, G.trainable_variables), G.trainable_variables))


# %% check
for _ in range(3):
    step(tf.random.normal((8, 2)))
result = G.get_weights()
