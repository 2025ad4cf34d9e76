"""A probability underflows before its logarithm."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
logits = tf.Variable([[200.0, 0.0, 1.0]])

# %% check
with tf.GradientTape() as tape:
    p = tf.nn.softmax(logits)
    log_p = tf.math.log(p)  # cause: non-finite
    loss = -tf.reduce_sum(p * log_p)
result = tape.gradient(loss, logits)
