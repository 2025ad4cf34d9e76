import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="tanh")])
x = tf.random.normal((4, 3))
# %% check
with tf.GradientTape(persistent=True) as tape:
    tape.watch(x)
    out = net(x)
result = [tape.gradient(out[:, k], x) for k in range(2)]  # cause: outside-tape
