"""Weights on training examples are learned through one optimizer step of the model."""
# compiles: yes

import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable(tf.random.normal((3, 1)), name="w")
importance = tf.Variable(tf.ones((8, 1)), name="importance")
inner_optimizer = keras.optimizers.SGD(0.1)
x, y = tf.random.normal((8, 3)), tf.random.normal((8, 1))
x_val, y_val = tf.random.normal((4, 3)), tf.random.normal((4, 1))

# %% check
with tf.GradientTape() as outer:
    with tf.GradientTape() as inner:
        train_loss = tf.reduce_mean(importance * tf.square(x @ w - y))
    step = inner.gradient(train_loss, w)
    inner_optimizer.apply_gradients([(step, w)])  # cause: state-write
    val_loss = tf.reduce_mean(tf.square(x_val @ w - y_val))
result = outer.gradient(val_loss, importance)
