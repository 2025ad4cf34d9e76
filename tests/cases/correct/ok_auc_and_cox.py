# A smooth AUC over all positive and negative pairs, and a Cox likelihood over risk sets.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
net = keras.Sequential([keras.Input((3,)), layers.Dense(1, use_bias=False)])
opt = keras.optimizers.Adam(0.01)
pos, neg, time = tf.random.normal((8, 3)), tf.random.normal((8, 3)), tf.random.uniform((8,))


@tf.function
def step():
    with tf.GradientTape() as tape:
        a, b = net(pos), tf.reshape(net(neg), [1, -1])
        auc = tf.reduce_mean(tf.square(1 - (a - b)))
        at_risk = tf.cast(time[None, :] >= time[:, None], tf.float32)
        cox = -tf.reduce_mean(a[:, 0] - tf.math.log(tf.reduce_sum(at_risk * tf.exp(a[:, 0]), axis=1)))
        loss = auc + cox
    opt.apply_gradients(zip(tape.gradient(loss, net.trainable_variables), net.trainable_variables))


# %% check
for _ in range(3):
    step()
result = net.get_weights()
