# A critic's kernel is normalised by power iteration, and its weights are clipped. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
critic = keras.Sequential([keras.Input((3,)), layers.SpectralNormalization(layers.Dense(6, "leaky_relu")), layers.Dense(1, use_bias=False)])
opt = keras.optimizers.RMSprop(0.005)

# %% check
for _ in range(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(critic(tf.random.normal((16, 3)), training=True)) - tf.reduce_mean(critic(tf.random.normal((16, 3), 1.0), training=True))
    opt.apply_gradients(zip(tape.gradient(loss, critic.trainable_variables), critic.trainable_variables))
    for w in critic.trainable_variables:
        w.assign(tf.clip_by_value(w, -0.1, 0.1))
result = critic.get_weights()
