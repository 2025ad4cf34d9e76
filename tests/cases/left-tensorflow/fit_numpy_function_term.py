"""Under fit, the smoothness term of a loss goes through tf.numpy_function and silently has no effect."""
# runs: everywhere
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
x = np.random.normal(size=(16, 4)).astype("float32")
y = np.random.normal(size=(16, 6)).astype("float32")

# %%
def smooth_fit(y_true, y_pred):
    steps = tf.numpy_function(np.diff, [y_pred], tf.float32)  # cause: left-tensorflow
    roughness = tf.reduce_mean(tf.square(tf.reshape(steps, [-1, 5])), axis=-1)
    return tf.reduce_mean(tf.square(y_true - y_pred), axis=-1) + 2.0 * roughness

model = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(6)])
model.compile(optimizer=keras.optimizers.SGD(0.1), loss=smooth_fit)

# %% check
history = model.fit(x, y, batch_size=16, epochs=2, verbose=0)
print("loss", history.history["loss"][0])
result = model.get_weights()
