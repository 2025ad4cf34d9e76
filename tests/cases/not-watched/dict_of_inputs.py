import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
inputs = {"a": tf.ones(2), "b": tf.ones(2)}
# %% check
with tf.GradientTape() as tape:
    y = inputs["a"] * inputs["b"] * 2
result = tape.gradient(y, inputs)  # cause: not-watched
