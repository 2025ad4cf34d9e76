"""A one-dimensional GAN whose discriminator sees only three summary statistics of each batch."""
# runs: everywhere
# raises: ValueError
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

generator = keras.Sequential([keras.Input((1,)), keras.layers.Dense(6, activation="tanh"), keras.layers.Dense(1)])
judge = keras.Sequential([keras.Input((3,)), keras.layers.Dense(6, activation="tanh"), keras.layers.Dense(1)])
opt = keras.optimizers.SGD(0.01)

def summarise(values):
    centred = values - values.mean()
    return np.array([[values.mean(), centred.std(), (centred ** 3).mean()]])

# %% check
for step in range(2):
    with tf.GradientTape() as tape:
        forged = generator(tf.random.uniform((32, 1)))
        verdict = judge(summarise(forged.numpy()))  # cause: left-tensorflow
        loss = tf.reduce_mean(tf.nn.softplus(-verdict))
        print(step, "generator loss", loss.numpy())
    grads = tape.gradient(loss, generator.trainable_variables)
    opt.apply_gradients(zip(grads, generator.trainable_variables))
result = grads
