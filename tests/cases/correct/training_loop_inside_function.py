"""A whole training loop over a dataset is compiled."""

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w, optimizer = tf.Variable(tf.ones((3, 1))), keras.optimizers.Adam(0.1)
optimizer.build([w])
data = tf.data.Dataset.from_tensor_slices(tf.random.normal((24, 3))).batch(4)

@tf.function
def train():
    for batch in data:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(batch @ w))
        optimizer.apply([tape.gradient(loss, w)], [w])


train()

# %% check
train()
result = w
