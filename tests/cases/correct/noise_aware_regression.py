# A network gives a mean and a variance, and is fitted by likelihood with sample weights. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((2,)), layers.GaussianNoise(0.01), layers.Dense(8, "selu"), layers.Dense(2)])

def nll(y, out):
    mean, var = out[:, :1], tf.nn.softplus(out[:, 1:]) + 1e-6
    return 0.5 * (tf.math.log(var) + (tf.reshape(y, (-1, 1)) - mean) ** 2 / var)[:, 0]

model.compile(keras.optimizers.Nadam(0.01), nll, jit_compile=True, steps_per_execution=2)
x = np.random.randn(50, 2).astype("float32")

# %% check
model.fit(x, x[:, 0] * 2, sample_weight=np.random.rand(50), batch_size=8, epochs=3, verbose=0)
result = model.get_weights()
