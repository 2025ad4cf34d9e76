"""Lets tapemagic run TensorFlow code of its own, which neither the recorder nor any tape may see."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from tapemagic.tf import internals

Mute = Callable[[], AbstractContextManager[None]]
_mute: Mute = internals.stop_tapes


def muted() -> AbstractContextManager[None]:
    return _mute()


def serve(mute: Mute | None) -> None:
    """The recorder that is attached gives its own, and None when it goes."""
    global _mute
    _mute = mute or internals.stop_tapes
