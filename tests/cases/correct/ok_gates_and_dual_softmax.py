# Sigmoid scores are normalised by a router, a mask is sharpened, and matches are normalised both ways.
# compiles: yes
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
score, out = layers.Dense(6, "sigmoid"), layers.Dense(1)
opt = keras.optimizers.SGD(0.01)
X = tf.random.normal((6, 6))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        s = score(X)
        mixed = tf.nn.softmax(s) * X + tf.sigmoid((s - 0.5) / 0.1) * X
        mixed += tf.nn.softmax(tf.nn.softmax(s * 4, axis=0), axis=1) @ X
        loss = tf.reduce_mean((out(mixed) - X[:, :1]) ** 2)
    ws = score.weights + out.weights
    opt.apply_gradients(zip(tape.gradient(loss, ws), ws))
result = ws
