# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
E = tf.Variable(tf.random.normal((5, 2))); opt = keras.optimizers.SGD(0.1)
# %% check
for row in tf.gather(E, [0, 2]):  # cause: outside-tape
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(row ** 2)
    result = tape.gradient(loss, E)
