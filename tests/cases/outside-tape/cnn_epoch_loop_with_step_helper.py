"""A small image classifier is trained by an epoch loop that hands each batch to a step helper."""
# runs: everywhere
# raises: ValueError
# %%
import keras
import numpy as np
import tensorflow as tf

keras.utils.set_random_seed(0)

cnn = keras.Sequential([keras.Input((6, 6, 1)), keras.layers.Conv2D(3, 3, activation="tanh"),
                        keras.layers.Flatten(), keras.layers.Dense(4)])
opt = keras.optimizers.SGD(0.05)
xent = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
batches = tf.data.Dataset.from_tensor_slices((np.random.rand(16, 6, 6, 1).astype("float32"),
                                              np.random.randint(0, 4, 16))).batch(8)

# %%
def update(scores, labels):
    with tf.GradientTape() as tape:
        loss = xent(labels, scores)
    grads = tape.gradient(loss, cnn.trainable_variables)
    opt.apply_gradients(zip(grads, cnn.trainable_variables))
    return loss, grads

# %% check
for epoch in range(2):
    for images, labels in batches:
        scores = cnn(images, training=True)  # cause: outside-tape
        loss, grads = update(scores, labels)
    print(epoch, loss.numpy())
result = grads
