# An actor and a critic are updated from one tape.
# raises: RuntimeError
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
actor = keras.Sequential([keras.Input((3,)), layers.Dense(2, "softmax")])
critic = keras.Sequential([keras.Input((3,)), layers.Dense(1)])
s, a, ret = tf.random.normal((6, 3)), tf.constant([0, 1, 1, 0, 1, 0]), tf.random.normal((6, 1))

def learn():
    with tf.GradientTape() as tape:
        adv = ret - critic(s)
        logp = tf.math.log(tf.gather(actor(s), a, batch_dims=1))
        actor_loss = -tf.reduce_mean(logp * tf.stop_gradient(adv[:, 0]))
        critic_loss = tf.reduce_mean(adv**2)
    ga = tape.gradient(actor_loss, actor.trainable_variables)
    gc = tape.gradient(critic_loss, critic.trainable_variables)  # cause: tape-spent
    return ga, gc

# %% check
result = learn()
