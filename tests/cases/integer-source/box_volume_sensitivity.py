"""How the volume of an open box folded from a sheet reacts to the sheet's sides and the cut."""
# runs: everywhere
# %%
import tensorflow as tf

tf.random.set_seed(0)

def volume(width, height, cut):
    return (width - 2 * cut) * (height - 2 * cut) * cut

sizes = [tf.Variable(30, name="width"), tf.Variable(20, name="height"), tf.Variable(3, name="cut")]

# %% check
with tf.GradientTape() as tape:
    litres = volume(*sizes)
print("volume", litres.numpy())
result = tape.gradient(litres, sizes)  # cause: integer-source
