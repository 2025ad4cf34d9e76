# The step is taken on copies from get_weights, which are never set again.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)])
# %% check
for _ in range(10):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    grads = tape.gradient(loss, model.trainable_variables)  # cause: not-updated
    for weight, grad in zip(model.get_weights(), grads):
        weight -= 0.1 * grad.numpy()
result = model.get_weights()
