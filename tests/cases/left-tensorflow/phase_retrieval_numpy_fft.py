"""Phase retrieval on a complex field uses NumPy's FFT."""

import numpy as np
import tensorflow as tf

tf.random.set_seed(0)
field = tf.Variable(tf.complex(tf.random.normal((8,)), tf.random.normal((8,))), name="field")
measured = tf.random.uniform((8,))

# %% check
with tf.GradientTape() as tape:
    windowed = field * tf.cast(tf.signal.hann_window(8), tf.complex64)
    spectrum = np.fft.fft(windowed).astype("complex64")  # cause: left-tensorflow
    loss = tf.reduce_sum(tf.square(tf.abs(spectrum) - measured))
result = tape.gradient(loss, field)
