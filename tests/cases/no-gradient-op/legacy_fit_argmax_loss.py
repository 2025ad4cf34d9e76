"""A tf_keras model is fitted with a loss on the position of its peak."""
# raises: ValueError

import numpy as np
import tensorflow as tf
import tf_keras

tf_keras.utils.set_random_seed(0)
x = np.random.normal(size=(16, 4)).astype("float32")
peaks = np.random.randint(0, 5, (16, 1)).astype("float32")

# %%
def peak_error(y_true, y_pred):
    peak = tf_keras.backend.argmax(y_pred, axis=-1)  # cause: no-gradient-op
    return tf.abs(tf.cast(peak, tf.float32) - y_true[:, 0])


model = tf_keras.Sequential([tf_keras.layers.Dense(5, input_shape=(4,))])
model.compile(optimizer="adam", loss=peak_error)

# %% check
model.fit(x, peaks, batch_size=8, verbose=0)
result = model.get_weights()
