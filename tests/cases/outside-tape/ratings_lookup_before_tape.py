"""A recommender picks its embedding rows for the batch before the tape opens."""
# runs: everywhere
# raises: ValueError
import keras
import tensorflow as tf

keras.utils.set_random_seed(0)
readers = tf.Variable(tf.random.normal([20, 4]), name="readers")
books = tf.Variable(tf.random.normal([30, 4]), name="books")
reviews = tf.data.Dataset.from_tensor_slices(
    (tf.range(16) % 20, tf.range(16) * 7 % 30, tf.random.uniform([16], 1, 5))
).batch(8)
optimizer = keras.optimizers.SGD(0.1)

# %% check
total = 0.0
for reader_ids, book_ids, stars in reviews:
    reader_rows = tf.nn.embedding_lookup(readers, reader_ids)  # cause: outside-tape
    book_rows = tf.nn.embedding_lookup(books, book_ids)  # cause: outside-tape
    with tf.GradientTape() as tape:
        tape.watch(readers)
        tape.watch(books)
        guess = tf.reduce_sum(reader_rows * book_rows, axis=1)
        error = keras.losses.mean_squared_error(stars, guess)
        total += error
        result = tape.gradient(error, [readers, books])
        optimizer.apply_gradients(zip(result, [readers, books]))
