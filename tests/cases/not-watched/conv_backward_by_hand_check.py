"""Reference gradients of one convolution, for its image and its filter, to compare with a hand derivation."""
# runs: everywhere
# raises: RuntimeError
# %%
import tensorflow as tf

tf.random.set_seed(0)

image = tf.random.normal((1, 5, 5, 1))
kernel = tf.random.normal((3, 3, 1, 1))
goal = tf.ones((1, 3, 3, 1))

# %% check
with tf.GradientTape() as tape:
    response = tf.nn.conv2d(image, kernel, strides=1, padding="VALID")
    cost = tf.nn.l2_loss(response - goal)
print("cost", cost.numpy())
by_image = tape.gradient(cost, image)  # cause: not-watched
by_kernel = tape.gradient(cost, kernel)  # cause: tape-spent
result = [by_image, by_kernel]
