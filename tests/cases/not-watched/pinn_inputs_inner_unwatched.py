# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(3, "tanh"), keras.layers.Dense(1)])
def f(X):
    x, t = X[:, :1], X[:, 1:]
    with tf.GradientTape(persistent=True) as g:
        u = net(tf.concat([x, t], 1))
    return g.gradient(u, t) + u * g.gradient(u, x)  # cause: not-watched
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_mean(f(tf.random.normal((4, 2))) ** 2)
result = tape.gradient(loss, net.trainable_variables)
