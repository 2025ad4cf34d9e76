# A shared tower runs twice, and its losses are added on every third step.
# %%
import tensorflow as tf
import tf_keras as keras
from tf_keras import layers

keras.utils.set_random_seed(0)
tower = keras.Sequential([layers.Dense(3, kernel_regularizer="l2", activity_regularizer="l2", input_shape=(4,))])
opt = keras.optimizers.Adam(0.01)
A, B = tf.random.normal((2, 8, 4))

# %% check
for k in range(1, 5):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((tower(A) - tower(B) - 1) ** 2)
        if k % 3 == 0:
            loss += 3 * tf.add_n(tower.losses)
    opt.apply_gradients(zip(tape.gradient(loss, tower.trainable_weights[:1]), tower.trainable_weights[:1]))
result = tower.get_weights()
