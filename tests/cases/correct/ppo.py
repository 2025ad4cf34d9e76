# A clipped policy objective stops early on its KL. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
pi = keras.Sequential([keras.Input((4,)), layers.Dense(16, "tanh"), layers.Dense(2)])
v = keras.Sequential([keras.Input((4,)), layers.Dense(16, "tanh"), layers.Dense(1)])
pi_opt, v_opt = keras.optimizers.Adam(3e-3), keras.optimizers.Adam(1e-2)
obs = np.random.randn(32, 4).astype("float32")

def logp(logits, a):
    return tf.reduce_sum(tf.one_hot(a, 2) * tf.nn.log_softmax(logits), axis=1)

@tf.function
def train_pi(obs, act, old, adv):
    with tf.GradientTape() as tape:
        ratio = tf.exp(logp(pi(obs), act) - old)
        bound = tf.where(adv > 0, 1.2 * adv, 0.8 * adv)
        loss = -tf.reduce_mean(tf.minimum(ratio * adv, bound))
    pi_opt.apply_gradients(zip(tape.gradient(loss, pi.trainable_variables), pi.trainable_variables))
    return tf.reduce_mean(old - logp(pi(obs), act))

# %% check
for epoch in range(2):
    act = tf.squeeze(tf.random.categorical(pi(obs), 1), 1)
    old, ret = logp(pi(obs), act), tf.cast(act, tf.float32) * obs[:, 0]
    adv = ret - tf.squeeze(v(obs), 1)
    adv = (adv - np.mean(adv)) / np.std(adv)
    for _ in range(6):
        if train_pi(obs, act, old, adv) > 0.05:
            break
    for _ in range(6):
        with tf.GradientTape() as tape:
            v_loss = tf.reduce_mean((ret - tf.squeeze(v(obs), 1)) ** 2)
        v_opt.apply_gradients(zip(tape.gradient(v_loss, v.trainable_variables), v.trainable_variables))
result = pi.get_weights() + v.get_weights()
