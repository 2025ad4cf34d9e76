"""Reads variables before a step. The values are copies, for the reason in `Definition.unshared`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from tapemagic.record.compiled.side_copy.arguments import Role
from tapemagic.record.compiled.side_copy.definitions import Definition, Library, Ref, is_inexact
from tapemagic.tf import internals, measure
from tapemagic.tf.internals import Tensor, graphs
from tapemagic.tf.measure import on_host

_FEW = 24


class Snapshots:
    def __init__(self, variables: Sequence[Role], library: Library) -> None:
        self._dtypes = [each.dtypes[0] for each in variables]
        self._codes = [each.as_datatype_enum for each in self._dtypes]
        self._inexact = [position for position, each in enumerate(self._dtypes) if is_inexact(each)]
        devices = {each.device for each in variables}
        # To call a function takes ten times as long as one op, which a tiny step would feel.
        is_small = len(variables) <= _FEW and len(devices) <= 1 and all(map(measure.is_host, devices))
        self._function = None if is_small else library.define([tf.resource] * len(variables), self._read)

    def take(self, handles: Sequence[Tensor]) -> tuple[Sequence[Any], int]:
        """The values, as tensors or arrays, and how many of them hold a NaN or an Inf."""
        if self._function is None:
            values: list[Any] = graphs.read_variables(handles, self._codes) if handles else []
            for position in self._inexact:
                values[position] = np.array(internals.array_view(values[position]))
            return values, on_host.count_non_finite(values[each] for each in self._inexact)
        *values, sums = graphs.run(self._function, handles, len(handles) + 1)
        return values, int(np.count_nonzero(~np.isfinite(internals.array_view(sums))))

    def _read(self, code: Definition, *handles: Ref) -> list[Ref]:
        values = [
            code.op("ReadVariableOp", each, dtype=dtype)
            for each, dtype in zip(handles, self._dtypes, strict=True)
        ]
        sums = [code.constant(0, tf.float32)]
        for value in (each for each in values if each.dtype.is_floating):
            sums.append(code.cast(code.reduced("Sum", code.flat(value)), tf.float32))
        return [*map(code.unshared, values), code.op("Pack", sums)]
