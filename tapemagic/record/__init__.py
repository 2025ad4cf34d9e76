"""TensorFlow -> Trace. Importing `recorder` imports TensorFlow; importing this package does not."""
