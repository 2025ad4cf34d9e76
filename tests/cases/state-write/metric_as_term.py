"""One of two loss terms is a Keras metric object, whose value comes out of its state."""
# runs: everywhere
import keras
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
model = keras.Sequential([keras.Input((4,)), layers.Dense(5, activation="tanh"), layers.Dense(2)])
x, y = tf.random.normal((8, 4)), tf.random.normal((8, 2))

# %%
squared_error = keras.losses.MeanSquaredError()
absolute_error = keras.metrics.MeanAbsoluteError()

def blended(truth, pred):
    smooth = squared_error(truth, pred)
    robust = absolute_error(truth, pred)  # cause: state-write
    return 0.2 * smooth + 0.8 * robust

# %% check
with tf.GradientTape() as tape:
    loss = blended(y, model(x))
print("loss", float(loss))
result = tape.gradient(loss, model.trainable_variables)
