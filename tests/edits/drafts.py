"""Makes edits to a text that stands for a script, without running it."""

import ast

from tapemagic.fixes import Draft
from tapemagic.fixes.splices import as_edits
from tapemagic.source.modules import Modules
from tapemagic.source.workspace import Workspace
from tapemagic.trace import Line


class Script(Workspace):
    def __init__(self, text):
        super().__init__()
        self.text = text

    def source(self, filename):
        return self.text

    def shown(self, filename, line):
        return self.text.split("\n")[line - 1]


class Editing:
    def __init__(self, text):
        self.text = text
        self.modules = Modules(Script(text))
        self.draft = Draft(self.modules, Line("script.py", 1))

    def __getitem__(self, code):
        """The outermost node whose code starts so. A leading `;` asks for a statement."""
        kind = ast.stmt if code.startswith(";") else ast.expr
        nodes = (each for each in ast.walk(self.modules["script.py"].tree) if isinstance(each, kind))
        return next(each for each in nodes if ast.unparse(each).startswith(code.lstrip(";")))

    def result(self):
        return applied(self.text, as_edits(self.draft.finish().splices, self.modules))


def applied(text, edits):
    lines = text.split("\n")
    for edit in sorted(set(edits), key=lambda each: each.line, reverse=True):
        span = slice(edit.line - 1, edit.line + edit.old.count("\n"))
        assert lines[span] == edit.old.split("\n")
        lines[span] = edit.new.split("\n") if edit.new else []
    return "\n".join(lines)
