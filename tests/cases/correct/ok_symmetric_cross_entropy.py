# A loss for noisy labels has the cross-entropy both ways, and a reverse KL is written as two products.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((4,)), layers.Dense(3, "softmax")])
opt = keras.optimizers.Adam(0.01)
X = tf.random.normal((16, 4))
y = tf.one_hot(tf.argmax(X[:, :3], 1), 3)
cce = keras.losses.CategoricalCrossentropy()

# %% check
for k in range(4):
    with tf.GradientTape() as tape:
        p = net(X)
        if k % 2:
            loss = cce(y, p) + 0.5 * cce(p, y)
        else:
            loss = tf.reduce_mean(p * tf.math.log(p + 1e-8) - p * tf.math.log(0.8 * y + 0.05))
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = net.get_weights()
