import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
w = tf.Variable([0.5, 1.5]); opt = keras.optimizers.SGD(0.1); xs = tf.random.normal((3, 2))
total = tf.Variable(0.0)
# %% check
for epoch in range(2):
    total.assign(0.0)
    with tf.GradientTape() as tape:
        for row in xs:
            total.assign_add(tf.reduce_sum((w - row) ** 2))  # cause: state-write
    result = tape.gradient(total, w)
    print(total.numpy())
