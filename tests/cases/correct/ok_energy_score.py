# An ensemble is scored by the energy distance, which compares all samples with all observations.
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
        made = gen(z)
        score = 2 * tf.reduce_mean(tf.abs(made - seen)) - tf.reduce_mean(tf.abs(made - tf.transpose(made)))
    opt.apply_gradients(zip(tape.gradient(score, gen.trainable_variables), gen.trainable_variables))
result = gen.get_weights()
