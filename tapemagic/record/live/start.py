"""What the user's names held when the check began. The checked code may bind them to something else."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, ref

import numpy as np

from tapemagic.record import objects
from tapemagic.record.history.values import Site, Value
from tapemagic.record.lines.sites import line_of
from tapemagic.record.parts import Part
from tapemagic.record.state import State
from tapemagic.source.walk import Step
from tapemagic.tf.internals import EagerTensor
from tapemagic.tf.internals.frame_locals import locals_of
from tapemagic.trace import Line


@dataclass
class Start:
    """It keeps none of the user's objects alive."""

    ids: dict[str, int] = field(default_factory=dict)
    # Each tensor from before the recording, with its name and the first checked cell to find it there.
    tensors: dict[Value, tuple[str, int | None]] = field(default_factory=dict)
    arrays: dict[int, tuple[str, ref[Any]]] = field(default_factory=dict)  # by id, while they live
    first_cell: int | None = None  # that was recorded
    # The expressions of unrecorded cells that the Python data at each site was made from.
    entries: dict[Site, list[Step[Any]]] = field(default_factory=dict)
    frame: int | None = None  # the id of the frame that began the check, with the line that did
    line: Line | None = None


_starts: WeakKeyDictionary[State, Start] = WeakKeyDictionary()


def start_of(state: State) -> Start:
    return _starts.setdefault(state, Start())


class NamesAtStart(Part):
    def flush(self) -> None:
        state, start = self._state, start_of(self._state)
        if state.listeners:
            return
        workspace = state.modules.workspace
        names, frame = workspace.namespace(), next(state.sites.user_frames(), None)
        start.frame = start.line = None
        if frame and (not names or frame.f_globals is names):
            start.frame, start.line = id(frame), line_of(frame, None)
            names = {**frame.f_globals, **locals_of(frame)}
        public = [(name, value) for name, value in list(names.items()) if objects.is_public(name)]
        start.ids = {name: id(value) for name, value in public}
        start.arrays = {id(each): (name, ref(each)) for name, each in public if type(each) is np.ndarray}
        cell = workspace.running_cell()[0]
        start.first_cell = start.first_cell or cell
        for name, value in public:
            if type(value) is EagerTensor and (known := state.provenance.of(value)).kind == "tensor":
                start.tensors.setdefault(known, (name, cell))
