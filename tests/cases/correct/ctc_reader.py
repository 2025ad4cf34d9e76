# A recurrent reader is fitted with a CTC loss on the logarithm of its softmax. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((8, 3)), layers.Bidirectional(layers.GRU(4, return_sequences=True)), layers.Dense(5, "softmax")])

def ctc(labels, probs):
    n = tf.shape(labels)[0]
    return tf.nn.ctc_loss(tf.cast(labels, tf.int32), tf.math.log(probs + 1e-7), tf.fill([n], 3), tf.fill([n], 8), logits_time_major=False, blank_index=0)

model.compile("adam", ctc)

# %% check
model.fit(np.random.randn(24, 8, 3), np.random.randint(1, 5, (24, 3)), batch_size=4, verbose=0)
result = model.get_weights()
