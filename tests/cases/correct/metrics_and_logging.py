"""Metrics, an argmax accuracy and printed values are all computed inside the tape."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, activation="relu"), layers.Dense(3)])
optimizer = keras.optimizers.SGD(0.1)
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
data = tf.data.Dataset.from_tensor_slices((tf.random.normal((24, 4)), tf.constant([0, 1, 2] * 8, tf.int64))).batch(8)
mean_loss, accuracy, history = keras.metrics.Mean(), keras.metrics.SparseCategoricalAccuracy(), []

# %% check
for x, y in data:
    with tf.GradientTape() as tape:
        logits = model(x, training=True)
        loss = loss_fn(y, logits)
        mean_loss.update_state(loss)
        accuracy.update_state(y, logits)
        hits = tf.reduce_mean(tf.cast(tf.argmax(logits, axis=1) == y, tf.float32))
        print(loss.numpy(), f"{float(hits):.2f}", np.abs(logits.numpy()).max())
        history.append(float(loss))
    grads = tape.gradient(loss, model.trainable_variables)
    optimizer.apply_gradients(zip(grads, model.trainable_variables))
result = grads
