# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class Box:
    def __init__(self): self.v = tf.Variable(0.0, trainable=False)
p, q, w = Box(), Box(), tf.Variable(2.0)
# %% check
with tf.GradientTape() as tape:
    p.v.assign(w * 2)  # cause: state-write
    q.v.assign(w * w * w)  # cause: state-write
    loss = p.v * 3 + q.v
result = tape.gradient(loss, w)
