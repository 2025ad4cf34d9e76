"""A copy calls no `py_function` or `numpy_function`. It is handed what they returned in the real run."""

from __future__ import annotations

from collections import deque
from typing import Any

import numpy as np

from tapemagic.tf import internals
from tapemagic.tf.internals import graphs
from tapemagic.tf.patches import Hook

Results = dict[str, list[list[Any]]]  # by the function's token, one entry for each of its calls


class Playback:
    def __init__(self, results: int) -> None:
        self._results = results  # a function that has none returns None
        self.waiting: deque[list[Any]] = deque()
        self.token: str = graphs.register_python_function(self)

    def __call__(self) -> list[Any]:
        return self.waiting.popleft()[: self._results]


class PythonResults:
    def __init__(self) -> None:
        self.wanted: Results = {}

    def on_call(self, _: object, token: str, *__: object) -> Hook:
        kept = self.wanted.get(token)
        if kept is not None:
            result, error = yield None
            if error is None:
                kept.append([_copied(each) for each in (result if isinstance(result, list) else [result])])


def _copied(result: Any) -> Any:
    """The step may reuse the result's memory, and the user's code may fill the same array again."""
    return np.array(internals.array_view(result) if type(result) is internals.EagerTensor else result)
