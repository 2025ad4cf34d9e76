# The cross term of a kernel distance, with a model that gives a column, against a fixed flat sample.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
gen = keras.Sequential([keras.Input((2,)), layers.Dense(1)])
opt = keras.optimizers.Adam(0.01)
z, seen = tf.random.normal((16, 2)), tf.random.normal((16,))

# %% check
for _ in range(3):
    with tf.GradientTape() as tape:
        loss = -tf.reduce_mean(tf.exp(-tf.square(gen(z) - seen)))
    opt.apply_gradients(zip(tape.gradient(loss, gen.trainable_variables), gen.trainable_variables))
result = gen.get_weights()
