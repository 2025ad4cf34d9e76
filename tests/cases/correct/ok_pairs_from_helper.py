# All cross distances between samples and observations, with the axis added on the line before.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
gen = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
opt = keras.optimizers.Adam(0.01)
z, seen = tf.random.normal((16, 2)), tf.random.normal((16,))


def spread_from(samples, observed):
    rows = samples[:, tf.newaxis]
    return tf.reduce_mean(tf.abs(rows - observed))


# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = spread_from(gen(z)[:, 0], seen)
    opt.apply_gradients(zip(tape.gradient(loss, gen.trainable_variables), gen.trainable_variables))
result = gen.get_weights()
