"""All that depends on TensorFlow's private names and its ops. `ops` and `interrupts` do not import it."""
