"""Gradient ascent on a noise picture, to see what one convolution filter responds to."""
# runs: always
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

pixels = keras.Input((8, 8, 3))
early = keras.layers.Conv2D(4, 3, activation="tanh", name="early")(pixels)
backbone = keras.Model(pixels, keras.layers.Conv2D(2, 3, name="late")(early))

class FilterViewer:
    def __init__(self, model, layer_name):
        self.probe = keras.Model(model.input, model.get_layer(layer_name).output)

    def direction(self, picture, channel):
        with tf.GradientTape() as tape:
            tape.watch(picture)
            maps = self.probe.predict(picture, verbose=0)  # cause: left-tensorflow
            response = tf.reduce_mean(maps[..., channel])
        print("response", response.numpy())
        return tape.gradient(response, picture[0])  # cause: wrong-source

# %% check
noise = tf.random.uniform((1, 8, 8, 3))
result = FilterViewer(backbone, "early").direction(noise, 2)
