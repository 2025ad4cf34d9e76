"""The report as one self-contained interactive page."""

from __future__ import annotations

import json
from string import Template

from tapemagic.report import Report
from tapemagic.views import assets, content, static


def render(report: Report) -> str:
    return Template(assets.read("page.html")).substitute(
        static=static.render(report),
        # With no "<" left, no name can close the script element that holds the JSON.
        content=json.dumps(content.build(report), allow_nan=False).replace("<", "\\u003c"),
        plotly=assets.plotly(),
        script=assets.read("page.js"),
    )
