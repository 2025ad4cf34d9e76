"""REINFORCE samples actions and steps a NumPy environment inside the tape."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((2,)), layers.Dense(6, activation="tanh"), layers.Dense(3)])

def environment(state, action):
    state = state + np.float32(0.3 * (action - 1))
    return state, -float(np.abs(state).sum())

# %% check
state, log_probs, rewards = np.array([0.5, -0.2], "float32"), [], []
with tf.GradientTape() as tape:
    for t in range(6):
        logits = policy(state[None])
        action = int(tf.random.categorical(logits, 1)[0, 0])
        log_probs.append(tf.nn.log_softmax(logits)[0, action])
        state, reward = environment(state, action)
        rewards.append(reward)
    returns = np.cumsum(rewards[::-1])[::-1].astype("float32")
    loss = -tf.reduce_sum(tf.stack(log_probs) * (returns - returns.mean()))
result = tape.gradient(loss, policy.trainable_variables)
