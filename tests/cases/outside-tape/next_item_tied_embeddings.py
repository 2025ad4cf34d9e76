"""A next-item recommender scores the catalogue with the same table that embeds the viewing history."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

class NextItem(tf.Module):
    def __init__(self, n_items, width):
        self.table = tf.Variable(tf.random.normal((n_items, width), stddev=0.5), name="table")
        self.mix = tf.Variable(tf.random.normal((width, width), stddev=0.5), name="mix")
        self.readout = tf.transpose(self.table)  # cause: outside-tape

    def __call__(self, history):
        taste = tf.reduce_mean(tf.nn.embedding_lookup(self.table, history), axis=1)
        return tf.tanh(taste @ self.mix) @ self.readout

# %%
model = NextItem(12, 4)
history = tf.random.uniform((6, 3), 0, 12, tf.int32)
clicked = tf.random.uniform((6,), 0, 12, tf.int32)

# %% check
with tf.GradientTape() as tape:
    scores = model(history)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(clicked, scores))
print("hit rate", (scores.numpy().argmax(1) == clicked.numpy()).mean())
result = tape.gradient(loss, model.trainable_variables)
