"""A whole epoch is compiled, and was traced before the check."""

import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.Dense(3, "tanh"), layers.Dense(1)])
optimizer = keras.optimizers.Adam()
optimizer.build(model.trainable_variables)
data = tf.data.Dataset.from_tensor_slices((tf.random.normal((12, 2)), tf.ones((12, 1)))).batch(2)
@tf.function
def epoch(batches):
    total = 0.0
    for x, y in batches:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((model(x) - y) ** 2)
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        total += loss
        if total > 100:
            break
    return total
epoch(data)

# %% check
result = [epoch(data), model.get_weights()]
