# A linear operator keeps a tensor that was computed when it was built.
# %%
import keras
import numpy as np
import tensorflow as tf

raw_diagonal, raw_other = tf.Variable([0.1, 0.2]), tf.Variable([0.3, 0.4])
vector = tf.Variable([1.0, 2.0])

# %%
diagonal = tf.nn.softplus(raw_diagonal)  # cause: outside-tape
operators = [tf.linalg.LinearOperatorDiag(diagonal), tf.linalg.LinearOperatorDiag(tf.exp(raw_other))]
del diagonal

# %% check
with tf.GradientTape() as tape:
    energy = tf.reduce_sum(operators[0].matvec(vector)) + tf.reduce_sum(raw_other**2)
result = tape.gradient(energy, [raw_diagonal, raw_other, vector])
