"""The slope for a gradient penalty is taken before the outer tape opens, so the penalty trains nothing."""
# runs: everywhere
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
critic = keras.Sequential([keras.Input((3,)), layers.Dense(6, activation="tanh"), layers.Dense(1, use_bias=False)])
real, fake = tf.random.normal((8, 3), 1.0), tf.random.normal((8, 3))
mixed = 0.5 * (real + fake)

# %%
def slope_at(points):
    with tf.GradientTape() as inner:
        inner.watch(points)
        scores = critic(points)  # cause: outside-tape
    return inner.gradient(scores, points)  # allow: outside-tape

# %% check
slope = slope_at(mixed)
with tf.GradientTape() as tape:
    penalty = tf.reduce_mean(tf.square(tf.norm(slope, axis=1) - 1.0))
    loss = tf.reduce_mean(critic(fake)) - tf.reduce_mean(critic(real)) + 10.0 * penalty
print("loss", float(loss))
result = tape.gradient(loss, critic.trainable_variables)
