"""The browser's code: what the package's build makes of labextension/, and plotly.js."""

from __future__ import annotations

from pathlib import Path

_BUILT = Path(__file__).with_name("built")


def read(name: str) -> str:
    try:
        return (_BUILT / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise FileNotFoundError(
            f"the panel's {name} is missing: reinstall tapemagic, or run `npm run build` in its checkout"
        ) from None


def plotly() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())
