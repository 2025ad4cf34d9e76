"""An earlier cell makes the data with the very variable that is then reset and recovered."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
slope = tf.Variable(2.0, name="slope")
x = tf.random.normal((12,))

# %%
observed = slope * x + tf.random.normal((12,), stddev=0.05)
slope.assign(0.0)

# %% check
for step in range(4):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.square(slope * x - observed))
    result = tape.gradient(loss, slope)
    slope.assign_sub(0.2 * result)
