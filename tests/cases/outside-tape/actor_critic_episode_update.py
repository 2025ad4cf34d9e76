"""An actor-critic agent plays one episode in a toy corridor and is then updated from it."""
# runs: everywhere
# raises: ValueError
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

obs_in = keras.Input((2,))
trunk = keras.layers.Dense(8, activation="tanh")(obs_in)
agent = keras.Model(obs_in, [keras.layers.Dense(2)(trunk), keras.layers.Dense(1)(trunk)])
opt = keras.optimizers.Adam(0.01)

# %%
position, rewards = 0.3, []
log_probs, values = [], []
for t in range(6):
    state = tf.constant([[position, t / 6]])
    logits, value = agent(state)  # cause: outside-tape
    draw = tf.random.categorical(logits, 1)  # allow: no-gradient-op
    move = int(draw[0, 0])  # allow: left-tensorflow
    log_probs.append(tf.nn.log_softmax(logits)[0, move])  # allow: outside-tape
    values.append(value[0, 0])  # allow: outside-tape
    position += 0.2 if move else -0.2
    rewards.append(1.0 - abs(position - 1.0))
returns = np.cumsum(rewards[::-1])[::-1].astype("float32")
print("episode reward", sum(rewards))

# %% check
with tf.GradientTape() as tape:
    chosen, baseline = tf.stack(log_probs), tf.stack(values)
    loss = -tf.reduce_mean(chosen * returns) + 0.5 * tf.reduce_mean((returns - baseline) ** 2)
grads = tape.gradient(loss, agent.trainable_variables)
opt.apply_gradients(zip(grads, agent.trainable_variables))
result = grads
