"""A vector quantiser trains its codebook and a decoder on fixed feature vectors."""
# runs: everywhere
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

codebook = tf.Variable(tf.random.normal((5, 3)), name="codebook")
decoder = keras.Sequential([keras.Input((3,)), keras.layers.Dense(4)])
features, frames = tf.random.normal((8, 3)), tf.random.normal((8, 4))

def quantise(z):
    nearest = tf.argmin(tf.reduce_sum((z[:, None] - codebook) ** 2, axis=-1), axis=1)  # allow: no-gradient-op
    chosen = tf.gather(codebook, nearest)
    chosen = z + tf.stop_gradient(chosen - z)  # cause: stop-gradient
    pull = tf.reduce_mean((chosen - z) ** 2)
    return chosen, pull

# %% check
with tf.GradientTape() as tape:
    codes, pull = quantise(features)
    loss = tf.reduce_mean((decoder(codes) - frames) ** 2) + pull
print("loss", loss.numpy(), "codebook term", pull.numpy())
result = tape.gradient(loss, [codebook] + decoder.trainable_variables)
