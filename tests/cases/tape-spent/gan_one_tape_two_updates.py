# raises: RuntimeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
G = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3)])
D = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
og, od = keras.optimizers.SGD(0.1), keras.optimizers.SGD(0.1)
real = tf.random.normal((4, 3))
def step():
    with tf.GradientTape() as tape:
        fake = G(tf.random.normal((4, 2)))
        ld = tf.reduce_mean(tf.nn.softplus(D(fake)) + tf.nn.softplus(-D(real)))
        lg = tf.reduce_mean(tf.nn.softplus(-D(fake)))
    od.apply_gradients(zip(tape.gradient(ld, D.trainable_variables), D.trainable_variables))
    og.apply_gradients(zip(tape.gradient(lg, G.trainable_variables), G.trainable_variables))  # cause: tape-spent
# %% check
for _ in range(2):
    step()
