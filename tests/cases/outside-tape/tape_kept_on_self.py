# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class T:
    def __init__(self):
        self.w = tf.Variable(1.0)
    def forward(self, x):
        with tf.GradientTape() as self.tape:
            self.out = self.w * x
        return self.out
    def backward(self, y):
        loss = (self.out - y) ** 2  # cause: outside-tape
        return self.tape.gradient(loss, self.w)
t = T()
# %% check
t.forward(2.0)
result = t.backward(1.0)
