"""A patch is optimised so that a classifier's score stays high after its colours are made stronger."""
# runs: everywhere
# raises: LookupError
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

scorer = keras.Sequential([keras.Input((6, 6, 3)), keras.layers.Conv2D(2, 3, activation="tanh"),
                           keras.layers.Flatten(), keras.layers.Dense(1)])
patch = tf.Variable(tf.random.uniform((1, 6, 6, 3), 0.3, 0.7), name="patch")

def jitter(images):
    images = tf.image.adjust_brightness(images, 0.05)
    return tf.image.adjust_saturation(images, 1.2)  # cause: no-gradient-op

# %% check
with tf.GradientTape() as tape:
    loss = -tf.reduce_mean(scorer(jitter(patch)))
print("loss", loss.numpy())
result = tape.gradient(loss, patch)
