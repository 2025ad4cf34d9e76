import os

# Set before any test imports TensorFlow, and inherited by the kernels that tests start.
os.environ["TAPEMAGIC_RAISE"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
