"""A compiled method is called with Python integers, which become an int32 tensor."""

import tensorflow as tf

class Curve(tf.Module):
    @tf.function
    def slope(self, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = x * x * x
        return tape.gradient(y, x)  # cause: integer-source


curve = Curve()

# %% check
result = curve.slope(tf.constant([1, 2, 3]))
