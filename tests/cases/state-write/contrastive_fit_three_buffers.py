"""A contrastive loss in a custom train_step fills three variables, one after another."""
# runs: everywhere
# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)


def contrast(points, groups):
    per_point = tf.Variable(tf.zeros(len(groups)))
    for i, group in enumerate(groups):
        friends, rivals = points[groups == group], points[groups != group]
        near = tf.Variable(tf.zeros(len(friends)))
        for j, other in enumerate(friends):
            near[j].assign(tf.tensordot(points[i], other, 1))  # cause: state-write
        far = tf.Variable(tf.zeros(len(rivals)))
        for j, other in enumerate(rivals):
            far[j].assign(tf.tensordot(points[i], other, 1))  # cause: state-write
        per_point[i].assign(tf.reduce_logsumexp(far) - tf.reduce_logsumexp(near))  # cause: state-write
    return tf.reduce_mean(per_point)


class Trainer(keras.Model):
    def __init__(self):
        super().__init__()
        layers = [keras.layers.Dense(6, "tanh"), keras.layers.BatchNormalization(), keras.layers.Dense(3)]
        self.encoder = keras.Sequential([keras.Input([5]), *layers])

    def call(self, x):
        return self.encoder(x)

    def train_step(self, batch):
        x, groups = batch
        with tf.GradientTape() as tape:
            loss = contrast(tf.math.l2_normalize(self.encoder(x), axis=1), groups)
        gradients = tape.gradient(loss, self.trainable_variables)
        self.optimizer.apply_gradients(zip(gradients, self.trainable_variables))
        return {"loss": loss}


# %% check
trainer = Trainer()
trainer.compile(optimizer="adam", run_eagerly=True)
trainer.fit(tf.random.normal([6, 5]), tf.constant([0, 0, 0, 1, 1, 1]), shuffle=False, verbose=0)
result = trainer.get_weights()
