"""One critic step of a Wasserstein GAN with a gradient penalty on mixed samples."""
# runs: everywhere
# raises: ValueError
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

critic = keras.Sequential([keras.Input((4,)), keras.layers.Dense(8, activation="tanh"),
                           keras.layers.Dense(1, use_bias=False)])
real = tf.random.normal((8, 4), mean=1.0)
fake = tf.random.normal((8, 4))

def penalty(real, fake):
    share = tf.random.uniform((real.shape[0], 1))
    mixed = share * real + (1 - share) * fake
    with tf.GradientTape(watch_accessed_variables=False) as inner:
        verdict = critic(mixed)
        inner.watch(mixed)
    slope = inner.gradient(verdict, mixed)  # cause: not-watched
    return tf.reduce_mean((tf.norm(slope, axis=1) - 1.0) ** 2)

# %% check
with tf.GradientTape() as tape:
    distance = tf.reduce_mean(critic(fake)) - tf.reduce_mean(critic(real))
    print("distance", distance.numpy())
    loss = distance + 10.0 * penalty(real, fake)
result = tape.gradient(loss, critic.trainable_variables)
