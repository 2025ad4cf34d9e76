# raises: TypeError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class Line:
    def __init__(self):
        self.w = tf.Variable(1.0); self.b = tf.Variable(0.0)
    def fit(self, x, y):
        for _ in range(3):
            with tf.GradientTape() as t:
                loss = tf.reduce_mean((self.w * x + self.b - y) ** 2)
            dw, db = t.gradient(loss, [self.w, self.b])  # cause: not-watched
            self.w, self.b = self.w - 0.1 * dw, self.b - 0.1 * db
# %% check
Line().fit(tf.ones(2), tf.ones(2) * 3)
