# Edges are weighted by a softmax written with segment sums. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
edges = np.array([(i, j) for i in range(8) for j in range(8) if (i + 2 * j) % 3 != 1])
feats, kinds = tf.random.normal((8, 4)), tf.constant([0, 1, 2, 0, 1, 2, 0, 1])
W, att, out = (tf.Variable(tf.random.normal(s, stddev=0.4)) for s in [(4, 5), (10, 1), (5, 3)])
opt = keras.optimizers.SGD(0.1, momentum=0.9)

# %% check
for _ in range(8):
    with tf.GradientTape() as tape:
        h = feats @ W
        score = tf.exp(tf.clip_by_value(tf.squeeze(tf.nn.leaky_relu(tf.reshape(tf.gather(h, edges), (len(edges), -1)) @ att), -1), -2, 2))
        score /= tf.repeat(tf.math.unsorted_segment_sum(score, edges[:, 0], 8), tf.math.bincount(tf.cast(edges[:, 0], "int32")))
        h = tf.math.unsorted_segment_sum(tf.gather(h, edges[:, 1]) * score[:, tf.newaxis], edges[:, 0], 8)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(kinds[:5], (tf.nn.elu(h) @ out)[:5]))
    opt.apply_gradients(zip(tape.gradient(loss, [W, att, out]), [W, att, out]))
result = [W, att, out]
