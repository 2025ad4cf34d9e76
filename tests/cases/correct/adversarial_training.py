"""Adversarial training builds its examples from the sign of an input gradient, then trains on them."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, activation="tanh"), layers.Dense(2)])
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
x, y = tf.random.normal((8, 4)), tf.constant([0, 1] * 4)

# %%
def perturb(batch):
    with tf.GradientTape() as probe:
        probe.watch(batch)
        loss = loss_fn(y, model(batch))
    return batch + 0.1 * tf.sign(probe.gradient(loss, batch))

# %% check
harder = perturb(x)
with tf.GradientTape() as tape:
    loss = loss_fn(y, model(x)) + loss_fn(y, model(harder))
result = tape.gradient(loss, model.trainable_variables)
