# Only the encoder's losses are added.
# says: decoder\.losses
# never says: encoder\.losses
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
encoder = keras.Sequential([keras.Input((4,)), layers.Dense(2, activity_regularizer="l1")])
decoder = keras.Sequential([keras.Input((2,)), layers.Dense(4, kernel_regularizer="l2")])
opt, X = keras.optimizers.Adam(0.01), tf.random.normal((16, 4))
ws = encoder.trainable_weights + decoder.trainable_weights

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((decoder(encoder(X)) - X) ** 2)
        loss += sum(encoder.losses)
    opt.apply_gradients(zip(tape.gradient(loss, ws), ws))  # cause: losses-dropped
result = ws
