# raises: RuntimeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((1,)), keras.layers.Dense(4, "tanh"), keras.layers.Dense(1, use_bias=False)])
x = tf.random.normal((5, 1))
def residual(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        u = net(x)
        ux = tape.gradient(u, x)
    uxx = tape.gradient(ux, x)  # cause: tape-spent
    return uxx + u
# %% check
with tf.GradientTape() as outer:
    loss = tf.reduce_mean(residual(x) ** 2)
result = outer.gradient(loss, net.trainable_variables)
