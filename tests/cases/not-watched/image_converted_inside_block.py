import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
image = np.random.rand(1, 3)
def saliency(img):
    with tf.GradientTape() as t:
        img = tf.cast(img, tf.float32)
        s = net(img)
    return t.gradient(s, img)  # cause: not-watched
# %% check
result = saliency(image)
