# A decoder's own sigmoid goes into a weighted loss on logits.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
dec = keras.Sequential([keras.Input((2,)), layers.Dense(4), layers.Reshape((2, 2, 1)), layers.Conv2DTranspose(1, 1)])
opt = keras.optimizers.Adam(0.01)
z = tf.random.normal((6, 2))
img = tf.round(tf.random.uniform((6, 2, 2, 1)))


def decode(z):
    return tf.sigmoid(dec(z))


# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(tf.nn.weighted_cross_entropy_with_logits(img, decode(z), 2.0))  # cause: logits-mismatch
    opt.apply_gradients(zip(tape.gradient(loss, dec.trainable_variables), dec.trainable_variables))
result = dec.get_weights()
