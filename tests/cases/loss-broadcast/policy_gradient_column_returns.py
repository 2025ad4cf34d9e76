# REINFORCE weights each action's log-probability by its return.
# says: \(24,\) meets \(24, 1\), which makes 24 × 24 values
# %%
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((4,)), layers.Dense(8, "tanh"), layers.Dense(3)])
opt = keras.optimizers.Adam(0.01)
obs, acts = np.random.randn(24, 4).astype("float32"), np.random.randint(0, 3, 24)
gains = np.vstack([np.float32(r) for r in np.random.randn(24)])

# %% check
for it in range(4):
    with tf.GradientTape() as tape:
        logp = tf.nn.log_softmax(policy(obs))
        chosen = tf.reduce_sum(logp * tf.one_hot(acts, 3), axis=1)
        objective = -tf.reduce_mean(chosen * gains)  # cause: loss-broadcast
    opt.apply_gradients(zip(tape.gradient(objective, policy.trainable_variables), policy.trainable_variables))
result = policy.get_weights()
