"""Data that leaves TensorFlow in one training step and comes back in the next chains their histories.

An agent's loop does so at every turn. The chain would grow, and growth sets off Python's full collections.
"""

from __future__ import annotations

import weakref
from collections import defaultdict, deque

from tapemagic.record.history.provenance import Provenance
from tapemagic.record.history.values import Site, Value

_KEPT_STEPS = 256


class StepLinks:
    def __init__(self, provenance: Provenance) -> None:
        self._provenance = provenance
        self._links: dict[Site, deque[tuple[int, weakref.ref[Value]]]] = defaultdict(deque)

    def add(self, site: Site, link: Value, step_began: int) -> None:
        """Only a site's first link in each step is ever cut, and only once its tensor is gone."""
        links = self._links[site]
        if links and links[-1][0] == step_began:
            return
        links.append((step_began, weakref.ref(link)))
        if len(links) > _KEPT_STEPS and (oldest := links.popleft()[1]()) and oldest.tensor() is None:
            self._provenance.cut_off(oldest)
