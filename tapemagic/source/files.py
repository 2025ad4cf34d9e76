"""The text of the user's files, and which text a piece of running code was compiled from.

A file may have been edited since its import, and `%autoreload` compiles a changed function on its own, from
line 1, while the others keep their old line numbers. So running code is matched with the text by what it
compiles to. Code that the present text no longer holds gets a file name of its own, with the older text.
"""

from __future__ import annotations

import ast
import linecache
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import NamedTuple

Position = tuple[int | None, int | None, int | None, int | None]  # as `co_positions` gives them

_KEPT_VERSIONS = 3
_AUTORELOAD_CLASS = "__autoreload_class__"


class Origin(NamedTuple):
    filename: str
    first_line: int
    positions: Sequence[Position]  # one for every two bytes of the code


_present: dict[str, str] = {}  # read once in a check
_versions: dict[str, list[str]] = {}  # newest first
_outdated: dict[str, tuple[str, str]] = {}  # the path and the text behind each made-up name
_origins: dict[int, tuple[CodeType, Origin]] = {}


def read_again() -> None:
    _present.clear()
    _origins.clear()


def split_lines(text: str) -> list[str]:
    """As Python and editors count lines. `str.splitlines` also splits at form feeds and the like."""
    return re.split(r"\r\n|\r|\n", text)


def path_of(filename: str) -> str:
    return _outdated[filename][0] if filename in _outdated else filename


def text_of(filename: str) -> str:
    if filename in _outdated:
        return _outdated[filename][1]
    text = _present.get(filename)
    if text is None:
        cached = "".join(linecache.getlines(filename))
        linecache.checkcache(filename)
        text = _present[filename] = "".join(linecache.getlines(filename))
        _versions[filename] = [*dict.fromkeys([text, cached, *_versions.get(filename, ())])][:_KEPT_VERSIONS]
    return text


def origin_of(code: CodeType, globals_: Mapping[str, object]) -> Origin:
    known = _origins.get(id(code))
    if known is None:
        known = _origins[id(code)] = code, _find_origin(code, globals_.get("__loader__"))
    return known[1]


def _find_origin(code: CodeType, loader: object) -> Origin:
    path = code.co_filename
    # Another loader, such as pytest's, may have rewritten the code. Its text has to be trusted.
    if type(loader) is not SourceFileLoader or loader.path != path:
        return _as_compiled(code, path)
    if origin := _match(code, path, text_of(path)):
        return origin
    for text in _versions[path][1:]:
        if origin := _match(code, path, text):
            return origin._replace(filename=_name_outdated(path, text))
    return _as_compiled(code, _name_outdated(path, ""))


def name_with(filename: str, text: str) -> str:
    """The name under which a file has the text that it once had."""
    return filename if text_of(filename) == text else _name_outdated(path_of(filename), text)


def _name_outdated(path: str, text: str) -> str:
    name = f"{path} (version {hash(text):x})"
    _outdated[name] = path, text
    return name


def _as_compiled(code: CodeType, filename: str) -> Origin:
    return Origin(filename, code.co_firstlineno, list(code.co_positions()))


def _match(code: CodeType, path: str, text: str) -> Origin | None:
    compiled = _compiled(text).get(code.co_name, [])
    if code in compiled:
        return _as_compiled(code, path)
    wanted = meaning(code)
    moved = [each for each in compiled if each.co_qualname == code.co_qualname and meaning(each) == wanted]
    if moved:
        return _as_compiled(min(moved, key=lambda each: abs(each.co_firstlineno - code.co_firstlineno)), path)
    return _match_autoreloaded(code, path, text) if _compiled(text) else None


def _match_autoreloaded(code: CodeType, path: str, text: str) -> Origin | None:
    names = code.co_qualname.split(".")
    for written in ast.walk(_parse(text)):
        if not (isinstance(written, ast.FunctionDef | ast.AsyncFunctionDef) and written.name in names):
            continue
        alone = ast.unparse(written)
        if is_method := names[0] == _AUTORELOAD_CLASS:
            alone = f"class {_AUTORELOAD_CLASS}:\n{textwrap.indent(alone, '    ')}"
        if code in _compiled(alone).get(code.co_name, ()):
            top = _parse(alone).body[0]
            copy = top.body[0] if is_method and isinstance(top, ast.ClassDef) else top
            return _moved(code, path, copy, written)
    return None


def _moved(code: CodeType, path: str, copy: ast.AST, written: ast.AST) -> Origin:
    """`code` was compiled from `copy`, which is `written` in another layout."""
    spans: dict[Position, Position] = {}
    lines: dict[int | None, int] = {}
    for ours, theirs in zip(ast.walk(copy), ast.walk(written), strict=False):
        if isinstance(ours, ast.expr | ast.stmt) and isinstance(theirs, ast.expr | ast.stmt):
            spans[_position(ours)] = _position(theirs)
            lines.setdefault(ours.lineno, theirs.lineno)
    positions = [spans.get(each, (lines.get(each[0]), None, None, None)) for each in code.co_positions()]
    return Origin(path, lines.get(code.co_firstlineno, 0), positions)


def _position(node: ast.expr | ast.stmt) -> Position:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def meaning(value: object) -> object:
    """Of code, all but its place in the file."""
    if not isinstance(value, CodeType):
        return value
    return value.co_code, value.co_names, value.co_varnames, [meaning(each) for each in value.co_consts]


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):  # Python warned when it compiled this text
        return ast.parse(text)


@lru_cache(maxsize=64)
def _compiled(text: str) -> dict[str, list[CodeType]]:
    """All the code that `text` compiles to, by name."""
    found: dict[str, list[CodeType]] = {}
    try:
        with warnings.catch_warnings(action="ignore"):
            module = compile(text, "", "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return found
    for code in _nested(module):
        found.setdefault(code.co_name, []).append(code)
    return found


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _nested(each)
