# Whole episodes run under the tape, with moves drawn in NumPy. Correct code.
# runs: in CI
import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
door = keras.Input((2,))
common = layers.Dense(16, "relu")(door)
model = keras.Model(door, [layers.Dense(2, "softmax")(common), layers.Dense(1)(common)])
opt, huber = keras.optimizers.Adam(0.01), keras.losses.Huber()

# %% check
for episode in range(6):
    state, logs, values, rewards = np.array([0.5, -0.5], "float32"), [], [], []
    with tf.GradientTape() as tape:
        for t in range(5):
            probs, value = model(tf.expand_dims(tf.convert_to_tensor(state), 0))
            values.append(value[0, 0])
            move = np.random.choice(2, p=np.squeeze(probs))
            logs.append(tf.math.log(probs[0, move]))
            state = state + np.float32(0.3 * (2 * move - 1))
            rewards.append(1 - abs(state[0]))
        returns = np.cumsum(rewards[::-1])[::-1]
        returns = ((returns - returns.mean()) / (returns.std() + 1e-7)).tolist()
        loss = sum(-lp * (r - val) + huber(tf.expand_dims(val, 0), tf.expand_dims(r, 0)) for lp, val, r in zip(logs, values, returns))
        opt.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
result = model.get_weights()
