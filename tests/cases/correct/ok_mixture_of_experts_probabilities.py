# Experts' probabilities are mixed by a gate, and passed through a learnt table of label noise.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
gate, experts = layers.Dense(2, "softmax"), [layers.Dense(3, "softmax") for _ in range(2)]
noise = tf.Variable(tf.eye(3) * 0.7 + 0.1)
opt = keras.optimizers.SGD(0.01)
X = tf.random.normal((16, 5))
y = tf.argmax(X[:, :3], 1)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        mixed = tf.einsum("be,bec->bc", gate(X), tf.stack([e(X) for e in experts], 1))
        loss = tf.reduce_mean(keras.losses.sparse_categorical_crossentropy(y, mixed @ noise))
    ws = [noise, *gate.weights, *(w for e in experts for w in e.weights)]
    opt.apply_gradients(zip(tape.gradient(loss, ws), ws))
result = ws
