# A feature is the logarithm of a count that is sometimes 0.
# says: `xb`
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(4, "tanh"), layers.Dense(1)])
opt = keras.optimizers.SGD()
counts = np.random.randint(1, 9, (12, 3)).astype("float32")
counts[9, 1] = 0
with np.errstate(all="ignore"):
    data = tf.data.Dataset.from_tensor_slices((np.log(counts), counts[:, :1])).batch(4)

# %% check
for xb, yb in data:
    with tf.GradientTape() as tape:
        guess = net(xb, training=True)  # cause: non-finite
        loss = keras.losses.MeanSquaredError()(yb, guess)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_weights), net.trainable_weights))
result = net.get_weights()
