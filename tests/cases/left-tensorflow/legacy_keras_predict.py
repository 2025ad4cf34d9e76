"""A tf_keras actor is trained through the critic's predict_on_batch."""
# raises: LookupError

import tensorflow as tf
import tf_keras

tf_keras.utils.set_random_seed(0)
actor = tf_keras.Sequential([tf_keras.layers.Dense(2, activation="tanh", input_shape=(3,))])
critic = tf_keras.Sequential([tf_keras.layers.Dense(1, input_shape=(2,))])
states = tf.random.normal((6, 3))

# %% check
with tf.GradientTape() as tape:
    actions = actor(states)
    values = critic.predict_on_batch(actions)  # cause: left-tensorflow|no-gradient-op
    loss = -tf.reduce_mean(values)
result = tape.gradient(loss, actor.trainable_variables)
