# Targets were computed by the same network in an earlier cell. Correct code.
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)
extractor = keras.Sequential([keras.Input((4,)), keras.layers.Dense(3, "tanh")])
content = tf.random.normal([1, 4])

def features(picture):
    return {"content": extractor(picture * 2.0)}

# %%
image = content
targets = features(image)["content"]
image = tf.Variable(content + 0.3)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum((features(image)["content"] - targets) ** 2)
    image.assign_sub(0.1 * tape.gradient(loss, image))
result = image
