"""A router keeps its two best experts for each row."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
router = layers.Dense(4)
experts = tf.Variable(tf.random.normal((4, 3, 2)), name="experts")
x, y = tf.random.normal((10, 3)), tf.random.normal((10, 2))

# %% check
with tf.GradientTape() as tape:
    logits = router(x)
    best, chosen = tf.math.top_k(logits, 2)
    mixed = tf.einsum("bk,bi,bkio->bo", tf.nn.softmax(best), x, tf.gather(experts, chosen))
    load = tf.reduce_mean(tf.one_hot(chosen[:, 0], 4), axis=0)
    balance = tf.reduce_sum(load * tf.reduce_mean(tf.nn.softmax(logits), axis=0))
    loss = tf.reduce_mean(tf.square(mixed - y)) + 0.1 * balance
result = tape.gradient(loss, router.trainable_variables + [experts])
