"""One loss per class is written into the slots of a variable."""
# runs: everywhere
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
head = keras.layers.Dense(3)
features = tf.random.normal([5, 4])
wanted = tf.Variable(tf.random.normal([5, 3]), name="wanted")


def loss_by_class(wanted, got):
    slots = tf.Variable(tf.zeros([5, 3]))
    for k in range(3):
        gap = tf.abs(wanted[:, k] - got[:, k])
        slots[:, k].assign(gap)  # cause: state-write
    return tf.reduce_mean(slots)


# %% check
with tf.GradientTape() as tape:
    loss = loss_by_class(wanted, head(features))
result = tape.gradient(loss, head.trainable_weights)
