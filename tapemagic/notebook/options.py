"""The flags of the magic."""

from __future__ import annotations

import argparse
import keyword
import shlex
from dataclasses import dataclass
from typing import TYPE_CHECKING, NoReturn

from IPython.core.error import UsageError

from tapemagic.run import parse_codes

if TYPE_CHECKING:
    from tapemagic.views.output import Mode


@dataclass(frozen=True)
class Options:
    name: str | None = None
    mode: Mode = "panel"
    strict: bool = False
    ignore: tuple[str, ...] = ()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def parse_options(line: str) -> Options:
    """Read what follows `%%tapecheck`. Raises UsageError, which IPython shows as one line."""
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("-o", dest="name")
    view = parser.add_mutually_exclusive_group()
    view.add_argument("--text", dest="mode", action="store_const", const="text")
    view.add_argument("--static", dest="mode", action="store_const", const="static")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--ignore", action="extend", nargs="+", default=[])
    try:
        flags = parser.parse_args(shlex.split(line, comments=True))
        if flags.name is not None and (not flags.name.isidentifier() or keyword.iskeyword(flags.name)):
            raise ValueError(f"-o needs a Python name, not {flags.name!r}")
        return Options(flags.name, flags.mode or "panel", flags.strict, parse_codes(flags.ignore))
    except ValueError as error:
        raise UsageError(f"tapecheck: {error} (see `%%tapecheck?`)") from None
