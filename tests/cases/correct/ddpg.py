# An actor and a critic learn in one compiled step, with slow copies. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
def make_actor():
    s = keras.Input((3,))
    return keras.Model(s, 2.0 * layers.Dense(1, "tanh")(layers.Dense(16, "relu")(s)))

def make_critic():
    s, a = keras.Input((3,)), keras.Input((1,))
    return keras.Model([s, a], layers.Dense(1)(layers.Dense(16, "relu")(layers.Concatenate()([s, a]))))

actor, critic, slow_actor, slow_critic = make_actor(), make_critic(), make_actor(), make_critic()
a_opt, c_opt = keras.optimizers.Adam(1e-3), keras.optimizers.Adam(2e-3)

@tf.function
def update(s, a, r, s2):
    with tf.GradientTape() as tape:
        y = r + 0.99 * slow_critic([s2, slow_actor(s2, training=True)], training=True)
        c_loss = tf.reduce_mean(tf.square(y - critic([s, a], training=True)))
    c_opt.apply_gradients(zip(tape.gradient(c_loss, critic.trainable_variables), critic.trainable_variables))
    with tf.GradientTape() as tape:
        a_loss = -tf.reduce_mean(critic([s, actor(s, training=True)], training=True))
    a_opt.apply_gradients(zip(tape.gradient(a_loss, actor.trainable_variables), actor.trainable_variables))

# %% check
state = np.ones(3, "float32")
log = []
for t in range(12):
    push = np.clip(tf.squeeze(actor(state[None])).numpy() + np.random.randn(), -2, 2)
    after = (0.9 * state + push).astype("float32")
    log.append((state, [push], [-float(after @ after) / 10], after))
    state = after
    update(*(tf.constant(np.array([log[i][k] for i in np.random.choice(len(log), 8)], "float32")) for k in range(4)))
    for slow, fast in ((slow_actor, actor), (slow_critic, critic)):
        slow.set_weights([0.995 * a + 0.005 * b for a, b in zip(slow.get_weights(), fast.get_weights())])
result = actor.get_weights()
