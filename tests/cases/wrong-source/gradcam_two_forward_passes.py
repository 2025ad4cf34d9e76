"""Grad-CAM for a classifier that has a convolutional base model nested inside it."""
# runs: everywhere
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

base = keras.Sequential([keras.Input((8, 8, 1)), keras.layers.Conv2D(4, 3, activation="tanh")], name="base")
top = keras.Sequential([keras.Input((6, 6, 4)), keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(3)])
whole = keras.Sequential([keras.Input((8, 8, 1)), base, top])
digit = tf.random.uniform((1, 8, 8, 1))

def cam_gradient(image, label):
    with tf.GradientTape() as tape:
        maps = whole.get_layer("base")(image)
        tape.watch(maps)
        score = whole(image)[:, label]
    print("class score", score.numpy())
    return tape.gradient(score, maps)  # cause: wrong-source|unused-source

# %% check
result = cam_gradient(digit, 1)
