import itertools

import keras
import pytest
import tensorflow as tf

pytest.register_assert_rewrite("tests.engine.cells")

# For MirroredStrategy. It must precede the first op of the process, so it runs at collection.
tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)

KEY_BASES = itertools.count(0, 100)


@pytest.fixture(autouse=True)
def plain_tensorflow(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    tf.random.set_seed(None)
    # Two strategies in one process would give their collective ops the same keys.
    monkeypatch.setattr(tf.distribute.MirroredStrategy, "_collective_key_base", next(KEY_BASES))
    yield
    keras.config.set_dtype_policy("float32")
    tf.config.run_functions_eagerly(False)
