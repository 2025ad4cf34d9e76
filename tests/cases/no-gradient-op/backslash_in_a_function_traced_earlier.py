# A compiled helper with a backslash continuation was traced before an eager tape calls it.
import tensorflow as tf

w = tf.Variable([0.5, 1.5])


@tf.function
def counts(values):
    scaled = values * 10.0 + \
        tf.abs(values)
    shifted = scaled + 0.5
    return tf.round(shifted)  # cause: no-gradient-op


counts(w * 1.0)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(counts(w * 1.0))
result = tape.gradient(loss, w)
