# A compiled step gathers gradients, and has not reached its first update yet.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model, optimizer = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.Adam(0.02)
optimizer.build(model.trainable_variables)
sums, count = [tf.Variable(tf.zeros(w.shape)) for w in model.trainable_variables], tf.Variable(0)
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    for total, gradient in zip(sums, tape.gradient(loss, model.trainable_variables)):
        total.assign_add(gradient)
    if count.assign_add(1) % 16 == 0:
        optimizer.apply([tf.identity(total) for total in sums], model.trainable_variables)
# %% check
for _ in range(12):
    step()
result = sums
