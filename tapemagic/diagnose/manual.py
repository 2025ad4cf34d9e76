"""Writes docs/causes.md from the causes' files: `python -m tapemagic.diagnose.manual > docs/causes.md`."""

from __future__ import annotations

from inspect import cleandoc

from tapemagic.diagnose import catalogue
from tapemagic.diagnose.cause import Cause, Symptom
from tapemagic.diagnose.flow import intent

PRELUDE = """\
import keras
import numpy as np
import tensorflow as tf

w = tf.Variable([0.5, 1.5])
x = tf.constant([1.0, 2.0])"""


def render() -> str:
    groups = {
        symptom: [cause for cause in catalogue.all_causes() if cause.manual.symptom is symptom]
        for symptom in Symptom
    }
    rows = [
        f"| {symptom.value} | {', '.join(f'[`{cause.code}`](#{cause.code})' for cause in causes)} |"
        for symptom, causes in groups.items()
        if causes
    ]
    blocks = [
        "# Causes",
        "<!-- Written from tapemagic/diagnose/causes by `python -m tapemagic.diagnose.manual`. -->",
        "Each finding has one of these codes. They also serve in `--ignore` and `# tapecheck: ignore[code]`.",
        "\n".join(["| what you see | causes |", "|---|---|", *rows]),
        "A cut may also be [partial or deliberate](#partial-and-deliberate-cuts).",
        "Every example follows this cell. In a broken one, `# <-` marks the line that is reported.",
        _code(PRELUDE),
        *(block for causes in groups.values() for cause in causes for block in _entry(cause)),
        "## Partial and deliberate cuts",
        cleandoc(intent.MANUAL),
    ]
    return "\n\n".join(blocks) + "\n"


def _entry(cause: type[Cause]) -> list[str]:
    manual = cause.manual
    flags = f" The examples need `%%tapecheck {manual.flags}`." if manual.flags else ""
    return [
        f"## {cause.code}",
        cleandoc(manual.text),
        f"At worst: {cause.severity}.{flags}",
        _code(manual.broken),
        cleandoc(manual.remedy),
        _code(manual.mended),
    ]


def _code(text: str) -> str:
    return f"```python\n{cleandoc(text)}\n```"


if __name__ == "__main__":
    print(render(), end="")
