# A critic is fitted to a bootstrapped target, in a step that was traced for any batch size before the check.
# says: \(16,\) meets \(16, 1\)
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)


def net():
    return keras.Sequential([keras.Input((3,)), layers.Dense(8, "tanh"), layers.Dense(1)])


critic, slow, opt = net(), net(), keras.optimizers.Adam(0.01)
rows = tf.TensorSpec([None, 3])


@tf.function(input_signature=[rows, rows, tf.TensorSpec([None])])
def learn(s, s2, r):
    y = r + 0.9 * slow(s2)  # cause: loss-broadcast
    with tf.GradientTape() as tape:
        td = tf.math.reduce_mean(tf.math.square(y - critic(s)))
    opt.apply_gradients(zip(tape.gradient(td, critic.trainable_variables), critic.trainable_variables))


s, s2, r = tf.random.normal((16, 3)), tf.random.normal((16, 3)), tf.random.normal((16,))
learn(s, s2, r)

# %% check
for _ in range(4):
    learn(s, s2, r)
result = critic.get_weights()
