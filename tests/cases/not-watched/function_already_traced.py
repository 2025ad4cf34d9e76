"""A saliency function that an earlier cell already traced never watches its input."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((5,)), layers.Dense(6, activation="tanh"), layers.Dense(3)])
loss_fn = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
batch = tf.random.normal((4, 5))
labels = tf.constant([0, 2, 1, 1])

# %%
@tf.function
def saliency(inputs, targets):
    with tf.GradientTape() as tape:
        loss = loss_fn(targets, model(inputs))
    return tape.gradient(loss, inputs)  # cause: not-watched

# %%
print(saliency(batch, labels))

# %% check
result = saliency(batch + 0.1, labels)
