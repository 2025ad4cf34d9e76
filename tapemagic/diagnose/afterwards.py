"""Says what must run again before a fix takes effect."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping

from tapemagic.report import Finding
from tapemagic.syntax.edits import Fix
from tapemagic.syntax.edits.program import Program
from tapemagic.syntax.edits.reruns import cells_to_rerun
from tapemagic.syntax.modules import Modules
from tapemagic.trace import Line


def with_reruns(finding: Finding, fix: Fix, modules: Modules) -> Finding:
    workspace, edited = modules.workspace, {each.filename for each in fix.splices}
    reruns = cells_to_rerun(Program(modules, [Line(each, 1) for each in edited]), edited)
    afterwards = _about_cells(reruns) if reruns else None
    if workspace.running_cell()[0] is not None and any(workspace.place(each, 1).file for each in edited):
        afterwards = "reload the module or restart the kernel, and make anew what was built from it"
    return dataclasses.replace(finding, afterwards=afterwards, reruns=tuple(reruns))


def _about_cells(reruns: Mapping[int, bool]) -> str:
    *others, last = reruns
    cells = f"cells {', '.join(map(str, others))} and {last}" if others else f"cell {last}"
    loss = "; the weights that are made there start anew, untrained" if any(reruns.values()) else ""
    return f"run {cells} again before this one{loss}"
