"""One step of a two-tower retrieval model that also counts the candidates it has seen."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

class Retrieval(tf.Module):
    def __init__(self):
        self.users = tf.Variable(tf.random.normal((6, 4)), name="users")
        self.films = tf.Variable(tf.random.normal((9, 4)), name="films")
        self.seen = tf.Variable(0, name="seen")

    def loss(self, user_ids, film_ids):
        self.seen.assign_add(tf.size(film_ids))
        scores = tf.matmul(tf.gather(self.users, user_ids), tf.gather(self.films, film_ids), transpose_b=True)
        return tf.reduce_mean(tf.nn.softmax_cross_entropy_with_logits(tf.eye(len(user_ids)), scores))

model = Retrieval()

# %% check
with tf.GradientTape() as tape:
    loss = model.loss([0, 2, 5, 3], [1, 7, 4, 8])
print("loss", loss.numpy(), "candidates seen", model.seen.numpy())
result = tape.gradient(loss, model.trainable_variables)  # cause: integer-source|unused-source
