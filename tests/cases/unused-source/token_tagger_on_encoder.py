"""A token tagger is fine-tuned on a text encoder that returns both token states and a pooled summary."""
# runs: everywhere
# %%
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)

class Encoder(keras.Model):
    def __init__(self):
        super().__init__()
        self.embed = keras.layers.Embedding(15, 4)
        self.mixer = keras.layers.Dense(4, activation="tanh", name="mixer")
        self.pooler = keras.layers.Dense(4, activation="tanh", name="pooler")

    def call(self, ids):
        states = self.mixer(self.embed(ids))
        return states, self.pooler(states[:, 0])

encoder, tagger = Encoder(), keras.layers.Dense(3)
ids, tags = tf.random.uniform((4, 5), 0, 15, tf.int32), tf.random.uniform((4, 5), 0, 3, tf.int32)
tagger(encoder(ids)[0])

# %% check
with tf.GradientTape() as tape:
    states, _ = encoder(ids)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(tags, tagger(states)))
print("tagging loss", loss.numpy())
result = tape.gradient(loss, encoder.trainable_variables + tagger.trainable_variables)  # cause: unused-source
