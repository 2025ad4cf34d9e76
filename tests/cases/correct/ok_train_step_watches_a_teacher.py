# An eager train_step takes a frozen network's gradient for analysis, beside its own update.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
teacher = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
class Student(keras.Model):
    def train_step(self, batch):
        with tf.GradientTape(persistent=True) as tape:
            loss = tf.reduce_mean((self(batch[0]) - teacher(batch[0])) ** 2)
        size = tf.linalg.global_norm(tape.gradient(loss, teacher.trainable_variables))
        self.optimizer.apply(tape.gradient(loss, self.trainable_variables), self.trainable_variables)
        return {"loss": loss, "size": size}

given = keras.Input((4,))
model = Student(given, keras.layers.Dense(1)(given))
model.compile("adam", run_eagerly=True)
# %% check
model.fit(x, y, batch_size=4, verbose=0, shuffle=False)
result = model.get_weights()
