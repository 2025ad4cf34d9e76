"""A softmax over one unit leaves a gradient that is zero apart from rounding noise."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(6, activation="tanh"), layers.Dense(1)])
x = tf.random.normal((32, 4))
y = tf.cast(x[:, :1] > 0, tf.float32)

# %% check
with tf.GradientTape() as tape:
    logits = model(x)
    chance = tf.nn.softmax(logits)  # cause: zero-gradient
    loss = tf.reduce_mean(tf.square(chance - y))
result = tape.gradient(loss, model.trainable_variables)
