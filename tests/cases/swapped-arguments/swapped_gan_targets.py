# A discriminator's outputs are passed as labels, with ones and zeros as logits.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
D = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
opt = keras.optimizers.Adam(0.01)
bce = keras.losses.BinaryCrossentropy(from_logits=True)
real, fake = tf.random.normal((2, 8, 2))


@tf.function
def step():
    with tf.GradientTape() as tape:
        a, b = D(real), D(fake)
        loss = bce(a, tf.ones_like(a)) + bce(b, tf.zeros_like(b))  # cause: swapped-arguments
    opt.apply_gradients(zip(tape.gradient(loss, D.trainable_variables), D.trainable_variables))


# %% check
step()
step()
result = D.get_weights()
