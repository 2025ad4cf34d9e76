"""PPO compares the policy with log-probabilities that it gave before the updates."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((3,)), layers.Dense(6, activation="tanh"), layers.Dense(2)])
optimizer = keras.optimizers.Adam(0.01)
states, advantages = tf.random.normal((12, 3)), tf.random.normal((12,))

# %% check
logits = policy(states)
actions = tf.random.categorical(logits, 1)[:, 0]
old_log_probs = tf.gather(tf.nn.log_softmax(logits), actions, batch_dims=1)
for epoch in range(3):
    with tf.GradientTape() as tape:
        log_probs = tf.gather(tf.nn.log_softmax(policy(states)), actions, batch_dims=1)
        ratio = tf.exp(log_probs - old_log_probs)
        loss = -tf.reduce_mean(tf.minimum(ratio * advantages, tf.clip_by_value(ratio, 0.8, 1.2) * advantages))
    result = tape.gradient(loss, policy.trainable_variables)
    optimizer.apply_gradients(zip(result, policy.trainable_variables))
