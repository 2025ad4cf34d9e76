# An earlier cell turned the variable into a tensor, and the loop rightly watches and rebinds that.
import tensorflow as tf

w = tf.Variable(tf.ones([4]))

# %%
w = w - 0.1

# %% check
for _ in range(10):
    with tf.GradientTape() as tape:
        tape.watch(w)
        loss = tf.reduce_sum(w**2)
    w = w - 0.1 * tape.gradient(loss, w)
result = w
