# A discriminator's sigmoid goes into the softplus form of the logistic loss.
# %%
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
D = keras.Sequential([keras.Input((2,)), layers.Dense(1, "sigmoid")])
opt = keras.optimizers.Adam(0.01)
real, fake = tf.random.normal((2, 8, 2))

# %% check
for _ in range(2):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.softplus(-D(real)) + tf.nn.softplus(D(fake)))  # cause: logits-mismatch
    opt.apply_gradients(zip(tape.gradient(loss, D.trainable_variables), D.trainable_variables))
result = D.get_weights()
