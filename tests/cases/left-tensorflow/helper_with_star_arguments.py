# A decorator passes its arguments on, and turns the result into NumPy.
# %%
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([1.0, 2.0])

def as_array(function):
    def wrapper(*args, **kwargs):
        return np.asarray(function(*args, **kwargs))  # cause: left-tensorflow
    return wrapper

@as_array
def simulate(params, steps=2):
    return params * float(steps)

# %% check
with tf.GradientTape() as tape:
    loss = tf.reduce_sum(tf.square(simulate(w, steps=3)))
result = tape.gradient(loss, w)
