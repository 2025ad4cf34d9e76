"""Picks the step of each gradient call to replay, and hands the outcome to the diagnosis."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from tapemagic.diagnose.engine import Diagnosis
from tapemagic.record.compiled.runs import Run, RunningCall
from tapemagic.record.parts import Part, Step, StepResult
from tapemagic.record.state import State
from tapemagic.replay import kernels
from tapemagic.replay.program import Declined, Taken, Value
from tapemagic.tf import internals, measure
from tapemagic.tf.patches import Hook, Patches
from tapemagic.trace import Line, Listener, Trace
from tapemagic.trace.proof import Doubt, Proof
from tapemagic.verify import eager
from tapemagic.verify.compiled import CompiledStep
from tapemagic.verify.eager import EagerLog
from tapemagic.verify.eager_functions import EagerFunctions
from tapemagic.verify.prover import prove
from tapemagic.verify.questions import questions_about

_T = TypeVar("_T")
_PATIENCE = 64  # steps that a call may take to give a gradient that can be compared
_MOST_REPLAYS = 4  # of a compiled function whose gradients show only in the replay
_IDLE_TAPES = 8  # after so many with nothing to replay, no more ops are kept until something new comes


class Verifier(Part):
    def __init__(self, state: State) -> None:
        super().__init__(state)
        self._checks: dict[Listener, Diagnosis] = {}
        self._patches = Patches(state.fault)
        self._begin()

    def start(self, diagnosis: Diagnosis) -> None:
        """For the check that has just begun to listen. Its hooks last only while such a check runs."""
        is_attached = bool(self._checks)
        self._checks[self._state.listeners[-1]] = diagnosis
        if not is_attached:
            self._hook()

    @property
    def _diagnosis(self) -> Diagnosis | None:
        """That of the innermost check which asked for a replay."""
        return next(
            (self._checks[each] for each in self._state.listeners[::-1] if each in self._checks), None
        )

    def _hook(self) -> None:
        self._patches = Patches(self._state.fault)
        self._eager.attach()
        self._functions.attach()
        self._patches.observe(internals.PUSH_TAPE, self._on_push)

    def attach(self) -> None:
        self._state.patches.on_restore(self.forget)

    def flush(self) -> None:
        if self._checks and self._diagnosis is None:
            self.forget()

    def forget(self) -> None:
        try:
            self._patches.restore()
        finally:
            self._eager.patches.restore()
        self._checks = {}
        self._begin()

    def _begin(self) -> None:
        self._eager = EagerLog(self._state)
        self._functions = EagerFunctions(self._state, self._eager)
        self._tries: Counter[Hashable] = Counter()
        self._proved: set[Hashable] = set()
        self._tape_lines: set[Line | None] = set()
        self._idle = 0

    def _on_push(self, tape: tf.GradientTape) -> Hook:
        thread = self._state.thread
        if (
            tf.executing_eagerly()
            and not (thread.mode == "muted" or thread.tapes)
            and internals.is_spent_or_new(tape)
        ):
            line = self._state.sites.here().line
            self._idle = self._idle + 1 if line in self._tape_lines else 0
            self._tape_lines.add(line)
            self._eager.set_awake(self._idle <= _IDLE_TAPES + len(self._tape_lines))
            self._eager.begin_step()
        yield from ()

    def after_gradient(self, step: Step, result: StepResult) -> None:
        trace, request, log = result.trace, step.request, self._eager
        if not self._is_open(trace):
            return
        self._idle = 0
        if result.gradients is None or not _can_compare(result.readings.norms, result.readings.loss):
            self._wait(trace, Doubt("no-gradient"))
        elif log.overflowed_at > request.tape.start:
            self._settle(Proof(trace, doubts=(Doubt("too-many-ops", f"{eager.MOST_OPS:,}"),)))
        elif log.since > request.tape.start or not log.patches.active:
            self._wait(trace, Doubt("not-recorded"))
        elif all(tf.is_tensor(each) and each.dtype is not tf.resource for each in request.target_parts):
            taken, calls = self._taken(step, result), [*log.calls]
            log.calls.clear()
            self._settle(self._apart(lambda: self._prove(taken, calls)))
        else:
            self._settle(Proof(trace, doubts=(Doubt("odd-target"),)))

    def _taken(self, step: Step, result: StepResult) -> Taken:
        request, log = step.request, self._eager
        total, loss = measure.total(request.target_parts[0]), result.readings.loss
        sources: list[int | Value | None] = [
            internals.tensor_id(each) if each.dtype is tf.resource else log.known(each).keep()
            for each in request.source_tensors
        ]
        return Taken(
            trace=result.trace,
            tape=request.tape,
            targets=[log.known(each) for each in request.target_parts],
            seeds=request.seeds or [None] * len(request.target_parts),
            sources=sources,
            gradients=[_differentiated_part(each) for each in result.gradients or ()],
            values={
                node: log.counterparts[value]
                for value, node in zip(step.values, result.nodes, strict=False)
                if value in log.counterparts
            },
            scale=total / loss if result.trace.loss_scaled and total and loss else 1.0,
        )

    def on_run(self, run: Run) -> Hook:
        if not (self._diagnosis and run.calls) or run.number > _PATIENCE:
            return
        if not any(each.found is None or self._is_open(each.found.trace) for each in run.calls):
            return
        step = CompiledStep(self._state, run)
        self._eager.set_awake(True)  # for the ops inside its `py_function`s
        self._eager.bodies.clear()
        with step.listening():
            error = (yield None).error
        step.python.bodies.update(self._eager.bodies)
        wanted = {}
        for call in run.calls:
            if call.found and self._is_open(call.found.trace) and self._is_due(call, error):
                wanted[call] = call.found.trace
        if wanted:
            for call, proof in self._apart(lambda: self._prove_compiled(step, list(wanted))).items():
                if proof:
                    self._settle(proof)
                else:
                    self._wait(wanted[call], Doubt("no-gradient"), _PATIENCE // _MOST_REPLAYS)

    def _is_due(self, call: RunningCall, error: BaseException | None) -> bool:
        assert call.found
        if call.call.stale:
            self._settle(Proof(call.found.trace, doubts=(Doubt("stale"),)))
            return False
        first = next(iter(call.readings), None)
        is_measured = first is not None and any(each is not None for each in first.norms)
        has_gradient = any(call.call.gradients or ()) and first is not None
        if error or not has_gradient or (first and is_measured and not _can_compare(first.norms, first.loss)):
            self._wait(call.found.trace, Doubt("no-gradient"))
            return False
        return True

    def _prove_compiled(
        self, step: CompiledStep, calls: Sequence[RunningCall]
    ) -> dict[RunningCall, Proof | None]:
        found: dict[RunningCall, Proof | None] = dict.fromkeys(calls)
        for call, taken in step.take(calls).items():
            assert call.found
            if isinstance(taken, Declined):
                found[call] = Proof(call.found.trace, doubts=(taken.doubt,))
                continue
            loss = sum(measure.total(each.tensor) or 0.0 for each in taken.targets)
            size = sum(np.abs(kernels.flat(each.tensor)).sum() for each in taken.targets)
            real = None if step.has_own_draws else call.readings[0].loss
            if real is not None and not abs(loss - real * taken.scale) <= step.rounding * size + 1e-6:
                found[call] = Proof(taken.trace, doubts=(Doubt("other-loss"),))
            elif _can_compare([measure.norm(each) for each in taken.gradients], loss):
                found[call] = self._prove(taken, ())
        return found

    def _prove(self, step: Taken, backward_calls: Sequence[Any]) -> Proof:
        assert self._diagnosis
        return prove(step, questions_about(self._diagnosis, step.trace), backward_calls)

    def _apart(self, work: Callable[[], _T]) -> _T:
        """Tapes, scopes and strategies belong to a thread, so in one of its own the replay meets none."""
        cancelled = threading.Event()

        def run() -> _T:
            self._state.thread.mode, kernels.running.cancelled = "muted", cancelled
            with np.errstate(all="ignore"):
                return work()

        with ThreadPoolExecutor(1, "tapemagic-replay") as pool:
            try:
                return pool.submit(run).result()
            finally:
                cancelled.set()  # where the user interrupts the wait

    def _is_open(self, trace: Trace) -> bool:
        is_whole = trace.complete and trace.sources and not trace.replica
        call = self._key(trace) if self._diagnosis and is_whole else None
        return call is not None and self._tries[call] < _PATIENCE

    def _key(self, trace: Trace) -> Hashable:
        assert self._diagnosis
        return self._diagnosis.check.calls.call_for(trace)

    def _wait(self, trace: Trace, doubt: Doubt, tries: int = 1) -> None:
        if self._key(trace) in self._proved:
            self._tries[self._key(trace)] += tries
        else:
            self._tell(Proof(trace, doubts=(doubt,)), tries)

    def _settle(self, proof: Proof) -> None:
        """A hand-written gradient that was given only zeros is tried again on the next few steps."""
        is_open = any(each.likeness == "idle" for each in proof.comparisons)
        self._proved.add(self._key(proof.trace))
        self._tell(proof, _PATIENCE // _MOST_REPLAYS if is_open else _PATIENCE)

    def _tell(self, proof: Proof, tries: int) -> None:
        """A later step's proof takes the place of this one."""
        self._tries[self._key(proof.trace)] += tries
        self._state.event(proof)


def _can_compare(norms: Sequence[float | None], loss: float | None) -> bool:
    return any(norms) and all(math.isfinite(each) for each in (*norms, loss) if each is not None)


def _differentiated_part(gradient: Any) -> Any:
    is_plain = gradient is None or isinstance(gradient, tf.IndexedSlices)
    return gradient if is_plain else internals.differentiated_parts(gradient)[0]
