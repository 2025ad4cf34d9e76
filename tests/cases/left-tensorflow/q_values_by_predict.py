# A Q-network's loss is computed from what `predict` gave.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
q = keras.Sequential([keras.Input((3,)), layers.Dense(8, "relu"), layers.Dense(2)])
memory = [(np.random.randn(3).astype("float32"), i % 2, float(i)) for i in range(8)]

def replay(batch):
    states = np.array([s for s, _, _ in batch])
    moves = np.array([a for _, a, _ in batch])
    rewards = np.array([r for *_, r in batch], "float32")
    with tf.GradientTape() as tape:
        values = q.predict_on_batch(states)  # cause: left-tensorflow
        chosen = tf.reduce_sum(values * tf.one_hot(moves, 2), axis=1)
        loss = tf.reduce_mean(tf.square(rewards - chosen))
    return tape.gradient(loss, q.trainable_variables)

# %% check
result = replay(memory)
