# Gradients are gathered in buffers, and a Python counter decides when to apply them.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Patient(keras.Model):
    def prepare(self):
        self.seen, self.sums = 0, [tf.Variable(tf.zeros(w.shape), trainable=False) for w in self.trainable_variables]

    def train_step(self, batch):
        self.seen += 1
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self(batch[0]) - batch[1]) ** 2)
        grads = tape.gradient(loss, self.trainable_variables)  # cause: not-updated
        for total, grad in zip(self.sums, grads):
            total.assign_add(grad)
        if self.seen % 4 == 0:
            self.optimizer.apply_gradients(zip(self.sums, self.trainable_variables))
        return {"loss": loss}

given = keras.Input((4,))
model = Patient(given, keras.layers.Dense(1)(given))
model.prepare()
model.compile("adam")
# %% check
model.fit(x, y, batch_size=4, verbose=0, shuffle=False)
result = model.get_weights()
