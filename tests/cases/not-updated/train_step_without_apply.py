# A train_step takes the gradients, logs their norm and applies nothing.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
class Lazy(keras.Model):
    def train_step(self, batch):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((self(batch[0]) - batch[1]) ** 2)
        grads = tape.gradient(loss, self.trainable_variables)  # cause: not-updated
        return {"loss": loss, "norm": tf.linalg.global_norm(grads)}

given = keras.Input((4,))
model = Lazy(given, keras.layers.Dense(1)(given))
model.compile("adam", run_eagerly=True)
# %% check
model.fit(x, y, batch_size=4, verbose=0, shuffle=False)
result = model.get_weights()
