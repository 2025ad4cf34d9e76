# A train_step of the user's own leaves out the weight decay and an activity penalty.
# %%
import numpy as np
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)


class Net(keras.Model):
    def __init__(self):
        super().__init__()
        self.a = layers.Dense(6, "tanh", kernel_regularizer=keras.regularizers.l2(0.1), activity_regularizer="l1")
        self.b = layers.Dense(1)

    def call(self, x):
        return self.b(self.a(x))

    def train_step(self, data):
        x, y = data
        with tf.GradientTape() as tape:
            loss = self.compiled_loss(y, self(x, training=True))
        grads = tape.gradient(loss, self.trainable_variables)  # cause: losses-dropped
        self.optimizer.apply_gradients(zip(grads, self.trainable_variables))
        return {"loss": loss}


net = Net()
net.compile("adam", "mse")
X = np.random.randn(32, 4).astype("float32")

# %% check
net.fit(X, X[:, :1], epochs=2, verbose=0)
result = net.get_weights()
