# A VAE's KL term is added to a functional model, and a loop leaves it out.
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)
inp = keras.Input((4,))
z = layers.Dense(2)(inp)
vae = keras.Model(inp, layers.Dense(4)(z))
vae.add_loss(0.1 * tf.reduce_mean(z**2))
opt = keras.optimizers.Adam(0.01)
X = tf.random.normal((8, 4))

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((vae(X) - X) ** 2)
    opt.apply_gradients(zip(tape.gradient(loss, vae.weights), vae.weights))  # cause: losses-dropped
result = vae.get_weights()
