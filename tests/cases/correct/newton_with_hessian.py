"""Newton's method takes a gradient and its Jacobian, and assigns the step."""

import tensorflow as tf

point = tf.Variable([-0.5, 0.8], dtype=tf.float64, name="point")

# %% check
for step in range(3):
    with tf.GradientTape() as outer:
        with tf.GradientTape() as inner:
            height = (1.0 - point[0]) ** 2 + 5.0 * (point[1] - point[0] ** 2) ** 2
        slope = inner.gradient(height, point)
    result = outer.jacobian(slope, point)
    point.assign_sub(tf.linalg.solve(result, slope[:, None])[:, 0])
