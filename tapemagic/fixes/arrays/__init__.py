"""Keeps a value in TensorFlow, where it went out to NumPy or Python and came back."""

from __future__ import annotations

from collections.abc import Sequence

from tapemagic.fixes.draft import Draft
from tapemagic.fixes.refusal import Unsafe
from tapemagic.trace import Trace


def stay_in_tensorflow(draft: Draft, trace: Trace, exits: Sequence[int]) -> None:
    # They import TensorFlow, which a check must not do before the user's code does.
    from tapemagic.fixes.arrays.exits import rewrite
    from tapemagic.fixes.arrays.tensors import apart

    try:
        apart(lambda: rewrite(draft, trace, exits))
    except (TypeError, ValueError, RecursionError) as error:  # for ragged data, say, or very long code
        raise Unsafe("the new code could not be tried on small arrays") from error
