"""Semi-supervised training labels its own data and keeps the confident rows."""
# compiles: yes

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, activation="relu"), layers.Dense(3)])
x, y, unlabelled = tf.random.normal((6, 4)), tf.constant([0, 1, 2] * 2), 2.0 * tf.random.normal((12, 4))

# %% check
with tf.GradientTape() as tape:
    belief = tf.nn.softmax(model(unlabelled))
    confident = tf.cast(tf.reduce_max(belief, axis=1) > 0.5, tf.float32)
    noisy = model(unlabelled + 0.3 * tf.random.normal((12, 4)))
    agreement = tf.nn.sparse_softmax_cross_entropy_with_logits(tf.argmax(belief, axis=1), noisy)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, model(x))) + tf.reduce_mean(confident * agreement)
result = tape.gradient(loss, model.trainable_variables)
