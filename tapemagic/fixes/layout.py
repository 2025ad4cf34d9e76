"""Rewrites a call or a few statements with LibCST, which keeps their comments and layout.

LibCST is slow to import and slow on a whole file, so it is imported on use and given only these fragments.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import libcst


def reindented(statements: str, indent: str, unit: str | None = None) -> str:
    """The statements at another indentation. Strings that span lines keep their text.

    `unit` is the indentation of the blocks inside them, which otherwise stays.
    """
    if "\n" not in statements:
        return indent + statements.lstrip()
    import libcst as cst

    is_indented = statements[0].isspace()
    parsed = cst.parse_module("if 1:\n" * is_indented + statements + "\n")
    if is_indented:
        block = cst.ensure_type(cst.ensure_type(parsed.body[0], cst.If).body, cst.IndentedBlock)
    else:
        first, *rest = parsed.body
        block = cst.IndentedBlock([first.with_changes(leading_lines=parsed.header), *rest])
    module = cst.Module([], default_indent=unit or parsed.default_indent)
    if not indent:
        return module.with_changes(body=block.body).code.removesuffix("\n")
    return module.code_for_node(block.with_changes(indent=indent))[1:-1]


def with_arguments(call: str, changes: Mapping[int | str, str | None]) -> str:
    """Sets, adds or, for None, drops the arguments at these positions and keywords."""
    import libcst as cst

    parsed = cst.ensure_type(cst.parse_expression(call), cst.Call)
    given = {each.keyword.value if each.keyword else at: each for at, each in enumerate(parsed.args)}
    kept = []
    for key, each in given.items():
        if key not in changes:
            kept.append(each)
        elif code := changes[key]:
            kept.append(each.with_changes(value=cst.parse_expression(code)))
    added = [_argument(key, code) for key, code in changes.items() if code and key not in given]
    if added and kept:
        kept[-1] = _followed(kept[-1])
    arguments = [*kept, *added]
    if arguments and parsed.args:  # whichever comes last takes over the final comma, comment and line break
        last = parsed.args[-1]
        ending = {"comma": last.comma, "whitespace_after_arg": last.whitespace_after_arg}
        arguments[-1] = arguments[-1].with_changes(**ending)
    return cst.Module([]).code_for_node(parsed.with_changes(args=arguments))


def _argument(key: int | str, code: str) -> libcst.Arg:
    import libcst as cst

    call = cst.parse_expression(f"f({key}={code})" if isinstance(key, str) else f"f({code})")
    return cst.ensure_type(call, cst.Call).args[0]


def _followed(argument: libcst.Arg) -> libcst.Arg:
    """The argument, ready for another on its line."""
    import libcst as cst

    value = argument.value
    if isinstance(value, cst.GeneratorExp) and not value.lpar:
        value = value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
    return argument.with_changes(
        value=value, comma=cst.MaybeSentinel.DEFAULT, whitespace_after_arg=cst.SimpleWhitespace("")
    )
