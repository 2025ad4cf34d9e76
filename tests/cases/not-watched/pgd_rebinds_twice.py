# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1, activation="tanh")])
adv = tf.Variable(tf.random.uniform((1, 3)))
# %% check
for i in range(3):
    with tf.GradientTape() as tape:
        loss = net(adv)
    g = tape.gradient(loss, adv)  # cause: not-watched
    adv = adv + 0.01 * tf.sign(g)
    adv = tf.clip_by_value(adv, 0, 1)
result = adv
