# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
G = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
D = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
og, od = keras.optimizers.SGD(0.1), keras.optimizers.SGD(0.1)
real = tf.random.normal((4, 3))
# %% check
for i in range(2):
    z = tf.random.normal((4, 2))
    with tf.GradientTape() as tape:
        fake = G(z)  # cause: outside-tape
        ld = tf.reduce_mean(tf.nn.softplus(D(fake)) + tf.nn.softplus(-D(real)))
    od.apply_gradients(zip(tape.gradient(ld, D.trainable_variables), D.trainable_variables))
    with tf.GradientTape() as tape:
        lg = tf.reduce_mean(tf.nn.softplus(-D(fake)))
    og.apply_gradients(zip(tape.gradient(lg, G.trainable_variables), G.trainable_variables))
