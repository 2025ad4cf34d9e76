"""Stops a script once one of its gradient calls has made enough steps."""

from __future__ import annotations

import math
import signal
import threading
import time
from collections import Counter
from collections.abc import Hashable

_LEAST_GRACE_SECONDS = 5.0
_SIGNAL = getattr(signal, "SIGUSR2", None)  # Windows has none


class _Stop(SystemExit):
    """Passes `except Exception` and `except KeyboardInterrupt`, and ends a thread in silence."""


class StepLimit:
    """The last step's update is part of it. So the stop comes at the next step, or soon if there is none."""

    def __init__(self, steps: int | None) -> None:
        self._steps = steps
        self._counts: Counter[Hashable] = Counter()
        self._last_step = math.inf  # the time before the first step says nothing of a step's
        self._timer: threading.Timer | None = None
        self._is_running = False
        self.has_stopped = False

    def __enter__(self) -> None:
        self._is_running = True
        if self._steps and _SIGNAL:
            signal.signal(_SIGNAL, self._stop)

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        self._is_running = False
        if self._timer:
            self._timer.cancel()
        return kind is _Stop

    @property
    def steps_made(self) -> int:
        """One call of a compiled loop can pass the limit."""
        return max(self._counts.values(), default=0)

    def count(self, call: Hashable, steps: int | None) -> None:
        """`steps` is None before a step, which is then stopped if it is one too many."""
        if self._steps is None:
            return
        if steps is None:
            if self._counts[call] >= self._steps or self.has_stopped:
                if threading.current_thread() is not threading.main_thread():
                    self._signal()
                self._stop()
            return
        self._counts[call] += steps
        now = time.monotonic()
        if self._counts[call] >= self._steps and self._timer is None:
            self._timer = threading.Timer(
                max(_LEAST_GRACE_SECONDS, 2 * (now - self._last_step)), self._signal
            )
            self._timer.daemon = True
            self._timer.start()
        self._last_step = now

    def _signal(self) -> None:
        if self._is_running and _SIGNAL and signal.getsignal(_SIGNAL) == self._stop:
            signal.pthread_kill(threading.main_thread().ident or 0, _SIGNAL)

    def _stop(self, *_: object) -> None:
        if self._is_running:
            self.has_stopped = True
            raise _Stop
