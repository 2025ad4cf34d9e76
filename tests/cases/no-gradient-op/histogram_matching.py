"""A tone curve is fitted by comparing histograms."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
gamma = tf.Variable(1.5, name="gamma")
photo = tf.random.uniform((64,), 0.05, 1.0)
wanted = tf.fill((4,), 16.0)

# %% check
with tf.GradientTape() as tape:
    toned = photo**gamma
    counts = tf.histogram_fixed_width(toned, [0.0, 1.0], nbins=4)  # cause: no-gradient-op
    loss = tf.reduce_sum(tf.square(tf.cast(counts, tf.float32) - wanted))
result = tape.gradient(loss, gamma)
