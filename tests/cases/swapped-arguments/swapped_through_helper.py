# A helper is right, and is called the wrong way round.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((4,)), layers.Dense(3)])
opt = keras.optimizers.Adam(0.01)
X = tf.random.normal((16, 4))
y = tf.one_hot(tf.argmax(X[:, :3], 1), 3)


def loss_of(labels, scores):
    return tf.reduce_mean(
        keras.losses.categorical_crossentropy(labels, scores, from_logits=True, label_smoothing=0.1)
    )  # cause: swapped-arguments


# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = loss_of(net(X), y)
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))
result = net.get_weights()
