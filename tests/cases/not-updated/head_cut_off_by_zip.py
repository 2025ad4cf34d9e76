# The gradients of two parts are zipped with the variables of one.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
body, head, optimizer = keras.layers.Dense(5), keras.layers.Dense(1), keras.optimizers.Adam(0.01)
head(body(x))
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((head(body(x)) - y) ** 2)
    grads = tape.gradient(loss, body.trainable_variables + head.trainable_variables)  # cause: not-updated
    optimizer.apply_gradients(zip(grads, body.trainable_variables))
# %% check
for _ in range(8):
    step()
result = head.get_weights()
