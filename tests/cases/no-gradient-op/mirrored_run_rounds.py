"""A step under MirroredStrategy rounds its ratings on both replicas."""

import tensorflow as tf

tf.random.set_seed(0)
tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
with strategy.scope():
    w = tf.Variable(tf.random.normal((3, 1)), name="w")
    b = tf.Variable(0.0, name="b")
x, stars = tf.random.normal((8, 3)), tf.random.uniform((8, 1), 1.0, 5.0)

# %%
def replica_step():
    with tf.GradientTape() as tape:
        rating = tf.round(x @ w) + b  # cause: no-gradient-op
        loss = tf.reduce_mean(tf.square(rating - stars))
    return tape.gradient(loss, [w, b])


@tf.function
def step():
    return strategy.experimental_local_results(strategy.run(replica_step))

# %% check
result = step()
