import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class M:
    def __init__(self): self.w = tf.Variable(1.0)
    def forward(self, x): self.out = self.w * x  # cause: outside-tape
    def loss(self): return self.out ** 2
m = M()
# %% check
m.forward(2.0)
print(m.loss())
with tf.GradientTape() as tape:
    loss = m.loss()
result = tape.gradient(loss, m.w)
