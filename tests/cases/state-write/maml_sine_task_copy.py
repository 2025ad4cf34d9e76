"""One MAML step on a sine task: adapt to the support points, then score the query points."""
# edits: none
# runs: everywhere
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

def make_net():
    return keras.Sequential([keras.Input((1,)), keras.layers.Dense(6, activation="tanh"), keras.layers.Dense(1)])

meta_net = make_net()
support, query = tf.random.uniform((8, 1), -3, 3), tf.random.uniform((8, 1), -3, 3)

def error(guess, x):
    return tf.reduce_mean((guess - 2.0 * tf.sin(x + 0.5)) ** 2)

def working_copy(source):
    twin = make_net()
    twin.set_weights(source.get_weights())  # cause: state-write|left-tensorflow
    return twin

# %% check
with tf.GradientTape() as outer:
    learner = working_copy(meta_net)
    with tf.GradientTape() as inner:
        support_loss = error(learner(support), support)
    steps = inner.gradient(support_loss, learner.trainable_variables)
    keras.optimizers.SGD(0.05).apply_gradients(zip(steps, learner.trainable_variables))  # allow: state-write
    query_loss = error(learner(query), query)
print("query loss", query_loss.numpy())
result = outer.gradient(query_loss, meta_net.trainable_variables)  # allow: wrong-source
