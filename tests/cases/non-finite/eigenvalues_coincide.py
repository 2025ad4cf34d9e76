"""The eigenvectors of an identity matrix have no finite slope."""
# compiles: yes

import tensorflow as tf

tf.random.set_seed(0)
matrix = tf.Variable(tf.eye(3))

# %% check
with tf.GradientTape() as tape:
    angle = tf.atan2(matrix[0, 1], matrix[1, 0])  # cause: non-finite
    loss = tf.square(angle - 1.0)
result = tape.gradient(loss, matrix)
