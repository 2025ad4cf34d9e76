"""Recognises the call stacks that have run an op before. Every op pays for what is done here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType, FrameType
from typing import Any

from tapemagic.record.history.values import Site

_MOST_STACKS = 50_000
# The code of some library frames, then the code and instruction of the user's frame that called them.
_Stretch = tuple[tuple[CodeType, ...], CodeType, int]


@dataclass(eq=False, slots=True)
class _Stack:
    site: Site
    stretches: tuple[_Stretch, ...]  # empty where it does not end in a cell or script, as on a thread
    successor: _Stack | None = None  # the one that came next, last time


class KnownStacks:
    def __init__(self, find: Callable[[FrameType | None], Site]) -> None:
        self._find = find
        # By a code's id: a scattered number for a library's, so that a sum tells paths apart; 0 for a cell's.
        self._tokens: dict[int, int] = {}
        self._by_key: dict[object, _Stack] = {}
        self._last: _Stack | None = None

    def learn(self, code: CodeType, is_top_level: bool) -> None:
        """Of a library's code, or of a cell or script. The caller keeps it alive."""
        self._tokens[id(code)] = 0 if is_top_level else hash(str(id(code))) % 2**48 + 1

    def site_at(self, start: FrameType | None) -> Site:
        """Loops repeat their stacks in order, and to confirm a guess takes half as long as a look-up."""
        guess = self._last and self._last.successor
        if not guess:
            return self._look_up(start)
        frame: Any = start
        try:
            for library, user, instruction in guess.stretches:
                for code in library:
                    if frame.f_code is not code:
                        return self._look_up(start)
                    frame = frame.f_back
                if frame.f_code is not user or frame.f_lasti != instruction:
                    return self._look_up(start)
                frame = frame.f_back
        except AttributeError:  # the stack is shorter
            return self._look_up(start)
        self._last = guess
        return guess.site

    def clear(self) -> None:
        for each in list(self._by_key.values()):
            each.successor = None
        self._by_key.clear()
        self._last = None

    def _look_up(self, start: FrameType | None) -> Site:
        token_of, frame, path = self._tokens.get, start, 0
        steps: list[int] = []
        while frame is not None:
            if token := token_of(id(frame.f_code)):
                path += token
            else:
                steps += (path, id(frame.f_code), frame.f_lasti)
                if token == 0:
                    break
            frame = frame.f_back
        key = (path, *steps)
        found = self._by_key.get(key)
        if found is None:
            if len(self._by_key) > _MOST_STACKS:
                self.clear()
            found = self._by_key[key] = _Stack(self._find(start), self._stretches(start))
        if found.stretches:
            last, self._last = self._last, found
            if last:
                last.successor = found
        return found.site

    def _stretches(self, frame: FrameType | None) -> tuple[_Stretch, ...]:
        found: list[_Stretch] = []
        library: list[CodeType] = []
        while frame is not None:
            if token := self._tokens.get(id(frame.f_code)):
                library.append(frame.f_code)
            else:
                found.append((tuple(library), frame.f_code, frame.f_lasti))
                library.clear()
                if token == 0:
                    return tuple(found)
            frame = frame.f_back
        return ()
