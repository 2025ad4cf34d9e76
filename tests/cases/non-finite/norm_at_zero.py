"""A perturbation starts at zero and is penalised with keras.ops.norm."""
# runs: always
# compiles: yes
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
classifier = keras.Sequential([keras.Input((6,)), layers.Dense(5, activation="tanh"), layers.Dense(3)])
sample = tf.random.normal((1, 6))
delta = tf.Variable(tf.zeros((1, 6)), name="delta")

# %% check
with tf.GradientTape() as tape:
    logits = classifier(sample + delta)
    fooling = tf.nn.sparse_softmax_cross_entropy_with_logits([2], logits)[0]
    size = keras.ops.norm(delta, axis=-1)  # cause: non-finite
    loss = fooling + 0.1 * size[0]
result = tape.gradient(loss, delta)
