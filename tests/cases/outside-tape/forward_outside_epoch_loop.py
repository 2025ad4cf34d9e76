import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
opt = keras.optimizers.SGD(0.1)
x, y = tf.random.normal((6, 3)), tf.random.normal((6, 1))
# %% check
# the forward pass
guess = net(x)  # cause: outside-tape
print(guess.shape)
for i in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((guess - y) ** 2)
    result = tape.gradient(loss, net.trainable_variables)
    if result[0] is not None:
        opt.apply_gradients(zip(result, net.trainable_variables))
