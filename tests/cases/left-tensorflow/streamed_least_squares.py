"""A sensor's offset is estimated by summing squared errors over a tf.data stream."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

stream = tf.data.Dataset.from_tensor_slices(tf.random.normal((12,), mean=2.0)).batch(4)
offset = tf.Variable(0.5, name="offset")

# %% check
with tf.GradientTape() as tape:
    total = stream.reduce(0.0, lambda acc, chunk: acc + tf.reduce_sum((chunk - offset) ** 2))  # cause: left-tensorflow|no-gradient-op
print("sum of squares", total.numpy())
result = tape.gradient(total, offset)
