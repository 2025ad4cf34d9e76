"""The whole epoch is compiled, and the loss is computed from hard labels."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.Dense(2)])
data = tf.data.Dataset.from_tensor_slices(tf.ones((6, 2))).batch(2)
@tf.function
def epoch():
    for x in data:
        with tf.GradientTape() as tape:
            label = tf.argmax(model(x), 1)  # cause: no-gradient-op
            loss = tf.reduce_mean(tf.cast(label, tf.float32) ** 2)
        weights = [each.value for each in model.weights]
        for weight, gradient in zip(weights, tape.gradient(loss, weights, unconnected_gradients="zero")):
            weight.assign_sub(gradient)

# %% check
epoch()
result = model.get_weights()
