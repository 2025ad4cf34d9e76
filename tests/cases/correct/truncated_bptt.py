"""A stateful recurrence carries its state from one chunk to the next through a variable, on purpose."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
cell, readout = layers.GRUCell(4), layers.Dense(1)
carried = tf.Variable(tf.zeros((2, 4)), trainable=False)
optimizer = keras.optimizers.SGD(0.05)
chunks, targets = tf.random.normal((3, 4, 2, 3)), tf.random.normal((3, 2, 1))

# %% check
for chunk, target in zip(chunks, targets):
    with tf.GradientTape() as tape:
        state = carried.read_value()
        for frame in chunk:
            state, _ = cell(frame, [state])
        loss = tf.reduce_mean(tf.square(readout(state) - target))
    carried.assign(state)
    weights = cell.trainable_variables + readout.trainable_variables
    grads = tape.gradient(loss, weights)
    optimizer.apply_gradients(zip(grads, weights))
result = grads
