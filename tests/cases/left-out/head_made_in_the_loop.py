# The output layer is made inside the step.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
body, optimizer = keras.layers.Dense(5), keras.optimizers.SGD(0.05)
# %% check
for _ in range(4):
    with tf.GradientTape() as tape:
        head = keras.layers.Dense(1)
        loss = tf.reduce_mean((head(body(x)) - y) ** 2)
    grads = tape.gradient(loss, body.trainable_variables)  # cause: left-out
    optimizer.apply(grads, body.trainable_variables)
result = body.get_weights()
