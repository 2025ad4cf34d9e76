# Outputs are mapped into 0 to 1 by a rescaled tanh, a hard sigmoid and a normalised softplus.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
heads = [layers.Dense(1, "tanh"), layers.Dense(1, "hard_sigmoid"), layers.Dense(3, "softplus"), layers.Dense(3)]
opt = keras.optimizers.SGD(0.01)
X = tf.random.normal((8, 3))
y, c = tf.cast(X[:, :1] > 0, tf.float32), tf.one_hot(tf.argmax(X, 1), 3)
bce, cce = keras.losses.BinaryCrossentropy(), keras.losses.CategoricalCrossentropy()

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        a, b, d, e = (head(X) for head in heads)
        loss = bce(y, (a + 1) / 2) + bce(y, b) + cce(c, d) + cce(c, e * e) + cce(c, tf.exp(tf.nn.log_softmax(e)))
    ws = [w for head in heads for w in head.weights]
    opt.apply_gradients(zip(tape.gradient(loss, ws), ws))
result = ws
