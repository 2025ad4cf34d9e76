# A policy minimises an expected cost that is a logarithm of data, and soft labels are learnt for a fixed model.
# compiles: yes
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
pi = layers.Dense(3, "softmax")
opt = keras.optimizers.SGD(0.01)
X, growth = tf.random.normal((8, 3)), tf.random.uniform((8, 3), 0.9, 1.2)
fixed, soft = layers.Dense(3), tf.Variable(tf.zeros((8, 3)))

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(tf.reduce_sum(pi(X) * tf.math.log(growth), 1))
    opt.apply_gradients(zip(tape.gradient(loss, pi.weights), pi.weights))
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(soft), fixed(X)))
    soft.assign_sub(tape.gradient(loss, soft))
result = [soft, *pi.weights]
