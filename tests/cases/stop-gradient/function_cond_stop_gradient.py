"""The branches of a tf.cond are swapped, so the backbone is detached after warm-up and gets zeros."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
backbone = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh")])
head = keras.Sequential([keras.Input((5,)), layers.Dense(1)])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 1))

# %%
def maybe_detach(features, step):
    def detached():
        return tf.stop_gradient(features)  # cause: stop-gradient
    return tf.cond(step > 100, detached, lambda: tf.identity(features))

@tf.function
def gradients(step):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(head(maybe_detach(backbone(x), step)) - y))
    return tape.gradient(loss, backbone.trainable_variables + head.trainable_variables)

# %% check
result = gradients(tf.constant(500))
