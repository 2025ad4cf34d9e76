# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
class M(keras.Model):
    def __init__(self):
        super().__init__(); self.d = keras.layers.Dense(1); self.tr = keras.metrics.Mean()
    def call(self, x): return self.d(x)
    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            p = self(x, training=True)
        loss = tf.reduce_mean((p - y) ** 2)  # cause: outside-tape
        self.tr.update_state(loss)
        self.optimizer.apply_gradients(zip(tape.gradient(loss, self.trainable_variables), self.trainable_variables))
        return {"loss": self.tr.result()}
m = M(); m.compile("sgd"); m(tf.ones((1, 2)))
# %% check
m.fit(tf.ones((4, 2)), tf.ones((4, 1)), verbose=0)
