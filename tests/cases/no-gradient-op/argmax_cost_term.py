"""A cost-sensitive term looks up the argmax class, so only the cross-entropy trains the model."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(3)])
x = tf.random.normal((9, 4))
labels = tf.constant([0, 1, 2] * 3)
costs = tf.constant([[0.0, 1.0, 4.0], [1.0, 0.0, 1.0], [9.0, 3.0, 0.0]])

# %%
def mistake_cost(truth, logits):
    choice = tf.one_hot(tf.argmax(logits, axis=-1), 3)  # cause: no-gradient-op
    return tf.reduce_mean(tf.reduce_sum(tf.gather(costs, truth) * choice, axis=-1))

# %% check
with tf.GradientTape() as tape:
    logits = model(x)
    entropy = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    loss = entropy + mistake_cost(labels, logits)
print("loss", float(loss))
result = tape.gradient(loss, model.trainable_variables)
