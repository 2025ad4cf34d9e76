# edits: none
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
pi = keras.Sequential([keras.Input((3,)), keras.layers.Dense(2, activation="softmax")])
class Agent:
    def __init__(self):
        self.memory = []
    def act(self, s):
        p = pi(s)  # cause: outside-tape
        self.memory.append(tf.math.log(p[0, 0]))
    def learn(self):
        with tf.GradientTape() as tape:
            loss = -tf.add_n(self.memory)
        return tape.gradient(loss, pi.trainable_variables)
agent = Agent()
# %% check
for t in range(3):
    agent.act(tf.random.normal((1, 3)))
result = agent.learn()
