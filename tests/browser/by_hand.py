"""Runs in a kernel: shows made-up findings about the notebook's own cells, with no TensorFlow."""

from dataclasses import replace

from IPython import get_ipython

from tapemagic.diagnose.reporting.afterwards import with_reruns
from tapemagic.fixes import Fix
from tapemagic.fixes.splices import Splice
from tapemagic.hosts.ipython.workspace import workspace_of
from tapemagic.report import Edit, Location
from tapemagic.source.modules import Modules
from tapemagic.views import inputs
from tapemagic.views.output import CellOutput
from tests.views import reports


def fix(*edits, safety="exact", **more):
    """A finding at the first of the edits, each an execution count, a line and that line's new text.

    What must run again is worked out as for a real one.
    """
    shell, workspace = get_ipython(), workspace_of(get_ipython())
    files = {workspace.place(name, 1).cell: name for name in workspace.earlier_files(before=10**6)}
    made = tuple(
        Edit(cell, None, line, inputs.text_of(shell, cell).split("\n")[line - 1], new)
        for cell, line, new in edits
    )
    splices = frozenset(
        Splice(files[cell], (line, 0), (line + 1, 0), line, line, (), new and new + "\n")
        for cell, line, new in edits
    )
    location = Location(made[0].cell, None, made[0].line, made[0].old.strip())
    finding = reports.finding(location=location, edits=made, safety=safety, **more)
    return with_reruns(finding, Fix(splices, safety), Modules(workspace))


def show(*findings):
    numbered = tuple(replace(finding, id=f"f{number}") for number, finding in enumerate(findings, 1))
    count = len(get_ipython().history_manager.input_hist_raw) - 1
    report = replace(reports.cut(), cell=count)
    CellOutput("panel", "by hand").finish(replace(report, findings=numbered) if findings else report)
