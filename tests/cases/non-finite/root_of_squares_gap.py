# A generator's loss takes the root of a gap that is zero on the black border.
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
gen = keras.Sequential([keras.Input((6, 6, 1)), layers.Conv2D(1, 1, use_bias=False, activation="tanh")])
sketch = np.pad(np.random.rand(8, 4, 4, 1), ((0, 0), (1, 1), (1, 1), (0, 0))).astype("float32")

def my_loss(targets, outputs):
    return tf.reduce_mean(
        tf.sqrt(tf.abs(tf.square(targets) - tf.square(outputs)))  # cause: non-finite
    )

gen.compile("adam", my_loss)

# %% check
gen.fit(sketch, sketch * 0.5, batch_size=4, epochs=2, verbose=0)
result = gen.get_weights()
