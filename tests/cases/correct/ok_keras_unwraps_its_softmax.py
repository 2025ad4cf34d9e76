# Keras's loss goes back to the logits of its own softmax, whatever from_logits says.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
import warnings

net = keras.Sequential([keras.Input((5,)), layers.Dense(4, activation="softmax")])
loss_fn, opt = keras.losses.SparseCategoricalCrossentropy(from_logits=True), keras.optimizers.Adam(0.01)
X = tf.random.normal((16, 5))
y = tf.argmax(X[:, :4], 1)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape, warnings.catch_warnings(action="ignore"):
        loss = loss_fn(y, net(X))
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = net.get_weights()
