"""An already traced step draws seeded noise, so tracing it again would restart the stream."""
# runs: everywhere
import tensorflow as tf

tf.random.set_seed(0)
centre = tf.Variable([0.3, -0.2], name="centre")
width = tf.Variable([1.0, 2.0], name="width")


# %%
@tf.function
def gradients():
    with tf.GradientTape() as tape:
        noise = tf.random.normal([8, 2])
        spread = tf.round(width * noise)  # cause: no-gradient-op
        loss = tf.reduce_mean(tf.square(centre + spread - 1.0))
    return tape.gradient(loss, [centre, width])


gradients()

# %% check
result = [gradients() for _ in range(3)]
