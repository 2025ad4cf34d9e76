# A radial basis has as many centres as there are points, and a sum of a column and a row is only averaged.
# compiles: yes
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.linspace(-1.0, 1.0, 8)[:, None]
y = tf.sin(3 * x)
centres, heights = tf.Variable(tf.linspace(-1.0, 1.0, 8)), tf.Variable(tf.ones(8))
opt = keras.optimizers.Adam(0.01)

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        fit = tf.reduce_sum(heights * tf.exp(-tf.square(x - centres)), axis=1, keepdims=True)
        loss = tf.reduce_mean(tf.square(fit - y) + 0.01 * tf.abs(fit[:, 0]))
    opt.apply_gradients(zip(tape.gradient(loss, [centres, heights]), [centres, heights]))
result = [centres, heights]
