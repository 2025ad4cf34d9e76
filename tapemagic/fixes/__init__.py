"""Builds edits to the user's source. A cause fills a `Draft`, and anything in doubt raises `Unsafe`."""

from tapemagic.fixes.draft import FOLLOWS, Draft, Fix
from tapemagic.fixes.refusal import Unsafe, need

__all__ = ["FOLLOWS", "Draft", "Fix", "Unsafe", "need"]
