# One layer's gradients are multiplied by zero to hold it still.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model, optimizer = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.SGD(0.05)
# %% check
for _ in range(8):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    grads = tape.gradient(loss, model.trainable_variables)
    optimizer.apply([g * keep for g, keep in zip(grads, [0.0, 0.0, 1.0, 1.0])], model.trainable_variables)
result = model.get_weights()
