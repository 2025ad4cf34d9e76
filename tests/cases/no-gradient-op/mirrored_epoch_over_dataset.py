"""A compiled epoch runs a distributed dataset."""

# unseen: MultiDeviceIterator

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
strategy = tf.distribute.MirroredStrategy(["CPU:0"])
with strategy.scope():
    w, v = tf.Variable(1.5), tf.Variable(1.0)
data = strategy.experimental_distribute_dataset(tf.data.Dataset.from_tensor_slices(tf.ones(8)).batch(4))
def step(x):
    with tf.GradientTape() as tape:
        coarse = tf.floor(w * x)  # cause: no-gradient-op
        loss = tf.reduce_sum(coarse * v)
    return tape.gradient(loss, [w, v])[1]
@tf.function
def epoch():
    total = 0.0
    for x in data:
        total += strategy.reduce("sum", strategy.run(step, [x]), None)
    return total

# %% check
result = epoch()
