"""The parameter of a chaotic map is fitted through sixty of its steps."""

import tensorflow as tf

growth = tf.Variable(3.9, dtype=tf.float64, name="growth")

# %% check
with tf.GradientTape() as tape:
    population = tf.constant([0.2, 0.35, 0.6, 0.8], tf.float64)
    for year in range(60):
        population = growth * population * (1.0 - population)
    loss = tf.reduce_mean(tf.square(population - 0.5))
result = tape.gradient(loss, growth)  # cause: exploding
