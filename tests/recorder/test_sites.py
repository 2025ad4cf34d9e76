"""A stack that is guessed from the one before is confirmed frame by frame."""

import random
import sys
from concurrent.futures import ThreadPoolExecutor
from copy import copy, deepcopy

from tapemagic.record.lines.sites import Sites
from tapemagic.source.modules import Modules
from tapemagic.source.workspace import Workspace

CELL = """
def inner():
    return here()

def outer():
    return inner()

class Copied:
    def __copy__(self):
        return here()

    def __deepcopy__(self, _):
        return here()

ways = [here, inner, outer, lambda: copy(Copied()), lambda: deepcopy(Copied()), on_thread]
found = []
for way, is_first in order:
    found.append(ways[way]() if is_first else ways[way]())
"""


def places(order):
    sites = Sites(lambda: Modules(Workspace()))

    def here():
        return sites.at(sys._getframe(1))

    with ThreadPoolExecutor(1) as pool:
        names = {"here": here, "copy": copy, "deepcopy": deepcopy, "order": order}
        names["on_thread"] = lambda: pool.submit(here).result()
        exec(compile(CELL, "cell.py", "exec"), names)
    return [(site.line, site.callers) for site in names["found"]]


def test_a_site_does_not_depend_on_what_ran_before():
    ways = [(way, is_first) for way in range(6) for is_first in (True, False)]
    alone = {each: places([each])[0] for each in ways}
    assert len(set(alone.values())) == 11  # a thread has no line of the user's
    order = [*ways * 3, *ways[::-1] * 3, *random.Random(0).choices(ways, k=500)]
    assert places(order) == [alone[each] for each in order]
