# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
ext = keras.Sequential([keras.Input((6, 6, 1)), keras.layers.Conv2D(2, 3, activation="tanh")]); ext.trainable = False
content = tf.random.uniform((1, 6, 6, 1)); image = tf.Variable(content + 0.3); opt = keras.optimizers.Adam(0.01)
# %%
wanted = ext(content)
outputs = ext(image)  # cause: outside-tape
# %%
def content_loss(a, b):
    return tf.reduce_mean((a - b) ** 2)
@tf.function
def train_step(image):
    with tf.GradientTape() as tape:
        loss = content_loss(outputs, wanted)
    grad = tape.gradient(loss, image)
    opt.apply_gradients([(grad, image)])
# %% check
for _ in range(2):
    train_step(image)
