"""Log-probabilities were stored in a cell that ran before."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
policy = keras.Sequential([keras.Input((2,)), layers.Dense(2)])

# %%
log_probs = []
for _ in range(4):
    scores = policy(tf.random.normal((1, 2)))  # cause: outside-tape
    log_probs.append(tf.nn.log_softmax(scores)[0, 0])

# %% check
with tf.GradientTape() as tape:
    loss = -tf.reduce_sum(tf.stack(log_probs))
result = tape.gradient(loss, policy.trainable_variables)
