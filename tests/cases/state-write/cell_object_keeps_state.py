import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class Cell:
    def __init__(self):
        self.w = tf.Variable(0.7)
        self.h = tf.Variable(0.0, trainable=False)
    def reset(self):
        self.h.assign(0.0)
    def step(self, x):
        self.h.assign(tf.tanh(self.w * self.h + self.w * x))  # cause: state-write
        return self.h
cell = Cell()
# %% check
for epoch in range(2):
    cell.reset()
    with tf.GradientTape() as tape:
        outs = [cell.step(x) * 1.0 for x in (0.2, 0.5, 0.1)]
        loss = tf.add_n(outs)
    result = tape.gradient(loss, cell.w)
