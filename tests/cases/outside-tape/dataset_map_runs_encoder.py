import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
enc = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2)]); x = tf.random.normal((4, 3))
# %% check
codes = enc(x)  # cause: outside-tape
for i in range(0, 4, 2):
    batch = codes[i:i + 2]
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(batch ** 2)
    result = tape.gradient(loss, enc.trainable_variables)
