"""Runs program text from a real file, as a script would."""

import itertools
import tempfile
import textwrap
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

_folder = tempfile.TemporaryDirectory(prefix="tapemagic-programs-")
_numbers = itertools.count()


def compiled(text):
    path = Path(_folder.name) / f"program_{next(_numbers)}.py"
    path.write_text(textwrap.dedent(text))
    return compile(path.read_text(), str(path), "exec")


def execute(code, **names):
    """Gives the program's globals."""
    namespace = {"tf": tf, "np": np, "keras": keras, "__name__": "program", **names}
    exec(code, namespace)
    return namespace
