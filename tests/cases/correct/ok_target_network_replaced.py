# The frozen copy is given new weights, and the history of models grows.
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
x = tf.random.normal((32, 4))
y = x[:, :1] - 2 * x[:, 1:2] + 0.5
online, optimizer = keras.Sequential([keras.Input((4,)), keras.layers.Dense(6, "tanh"), keras.layers.Dense(1)]), keras.optimizers.Adam(0.01)
nets = {"online": online, "target": keras.models.clone_model(online)}
@tf.function
def step():
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean((nets["online"](x) - y - 0.5 * tf.stop_gradient(nets["target"](x))) ** 2)
    optimizer.apply(tape.gradient(loss, nets["online"].trainable_variables), nets["online"].trainable_variables)
# %% check
for number in range(18):
    step()
    if number % 4 == 0:
        nets["target"].set_weights(online.get_weights())
        nets[f"saved {number}"] = keras.models.clone_model(online)
result = online.get_weights()
