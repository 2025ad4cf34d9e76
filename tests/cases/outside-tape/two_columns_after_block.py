import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="tanh")])
x = tf.random.normal((4, 3))
# %% check
with tf.GradientTape(persistent=True) as tape:
    tape.watch(x)
    out = net(x)
du = tape.gradient(out[:, 0], x)  # cause: outside-tape
dv = tape.gradient(out[:, 1], x)  # cause: outside-tape
result = [du, dv]
