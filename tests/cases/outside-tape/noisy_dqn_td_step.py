"""One temporal-difference step for a Q-network whose last layer has learned weight noise."""
# runs: everywhere
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

class NoisyHead(keras.layers.Layer):
    def build(self, shape):
        self.mean = self.add_weight(shape=(shape[-1], 3), name="mean")
        self.spread = self.add_weight(shape=(shape[-1], 3), initializer=keras.initializers.Constant(0.1), name="spread")
        self.noise = tf.constant(np.random.randn(shape[-1], 3), tf.float32)
        self.noisy = self.mean + self.spread * self.noise  # cause: outside-tape

    def call(self, features):
        return features @ self.noisy

# %%
body, head = keras.layers.Dense(6, activation="tanh"), NoisyHead()
body.build((None, 4))
head.build((None, 6))
states = tf.random.normal((8, 4))
actions = tf.random.uniform((8,), 0, 3, tf.int32)
td_targets = tf.random.normal((8,), mean=1.0)

# %% check
with tf.GradientTape() as tape:
    q_taken = tf.gather(head(body(states)), actions, batch_dims=1)
    loss = keras.losses.huber(td_targets, q_taken)
print("TD loss", loss.numpy())
result = tape.gradient(loss, body.trainable_variables + head.trainable_variables)
