"""The loss leaves out one output of a tf.function, and that head gets zeros instead of None."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk, policy, value = layers.Dense(6, activation="tanh"), layers.Dense(3), layers.Dense(1)
states = tf.random.normal((8, 4))
actions = tf.constant([0, 1, 2, 0, 1, 2, 0, 1])
returns = tf.random.normal((8, 1))
policy(trunk(states)), value(trunk(states))
weights = trunk.trainable_variables + policy.trainable_variables + value.trainable_variables

# %%
@tf.function
def forward(batch):
    hidden = trunk(batch)
    return policy(hidden), value(hidden)

# %% check
with tf.GradientTape() as tape:
    logits, estimate = forward(states)
    policy_loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(actions, logits))
    value_loss = tf.reduce_mean(tf.square(estimate - returns))
    loss = policy_loss + 0.5 * policy_loss
result = tape.gradient(loss, weights)  # cause: unused-source
