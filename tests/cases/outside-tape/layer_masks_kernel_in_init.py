# A layer masks its kernel once, through a local that it also keeps as an attribute.
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class Masked(keras.layers.Layer):
    def __init__(self, mask):
        super().__init__()
        self.mask = mask
        w = self.add_weight(shape=(2, 2))
        self.w = w
        self.effective = w * mask  # cause: outside-tape
        self.norm = tf.norm(self.effective)
    def call(self, x):
        return x @ self.effective / self.norm
layer = Masked(tf.eye(2))
# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(layer(tf.constant([[1.0, 3.0]])))
result = tape.gradient(loss, layer.trainable_variables)
