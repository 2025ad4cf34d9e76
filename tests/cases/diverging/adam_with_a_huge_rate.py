# A deep ReLU network is trained with Adam at a rate of 5.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(16), keras.layers.Dense(16), keras.layers.Dense(1)])
optimizer = keras.optimizers.Adam(5.0)
# %% check
for _ in range(20):
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((model(x) - y) ** 2)
    optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)  # cause: diverging
result = model.get_weights()
