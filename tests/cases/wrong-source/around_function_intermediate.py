"""An eager tape asks for the gradient of one output of a tf.function with respect to another."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
trunk = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh")])
scorer = keras.Sequential([keras.Input((5,)), layers.Dense(1)])
x = tf.random.normal((3, 4))

# %%
@tf.function
def forward(batch):
    features = trunk(batch)
    return features, tf.reduce_sum(scorer(features))

# %% check
with tf.GradientTape() as tape:
    features, score = forward(x)
result = tape.gradient(score, features)  # cause: wrong-source
