"""Measures the panel in real JupyterLab. From the repository's root:

uv run python -m tests.benchmarks.panel
"""

import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.browser import programs
from tests.browser.drawn import wait_until_drawn
from tests.browser.lab import Lab
from tests.browser.server import launch_chromium, serve

RERUNS = 50
RESNET_RERUNS = 10
WIDGET_COUNT = "len(__import__('ipywidgets').widgets.widget._instances)"

# From the kernel's reply to the frame after the one in which the cell's last plot got its labels.
RUN_AND_TIME = """
    const cell = panel.content.activeCell;
    const stale = cell.node.querySelector('.tm-panel');
    await jupyterapp.commands.execute('notebook:run-cell');
    const ended = performance.now();
    const drawn = () => {
        const fresh = cell.node.querySelector('.tm-panel:not(:has(.tm-live))');
        const plots = fresh && fresh !== stale ? [...fresh.querySelectorAll('.tm-plot')] : [];
        return plots.length > 0 && plots.every(plot => plot.querySelector('svg text'));
    };
    while (!drawn()) await new Promise(requestAnimationFrame);
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - ended) / 1000;
"""


class Meter:
    def __init__(self, page):
        self._received = 0
        self._devtools = page.context.new_cdp_session(page)
        page.on("websocket", lambda socket: socket.on("framereceived", self._count))

    def _count(self, frame):
        self._received += len(frame)

    def run(self, lab, index):
        """Seconds from the cell's end to the paint, and kilobytes that the browser received."""
        lab.select(index)
        before = self._received
        seconds = lab.on_notebook(RUN_AND_TIME)
        lab.page.wait_for_timeout(300)
        return seconds, (self._received - before) / 1000

    def heap_megabytes(self):
        for _ in range(3):
            self._devtools.send("HeapProfiler.collectGarbage")
        return self._devtools.send("Runtime.getHeapUsage")["usedSize"] / 1e6


def measure_reruns(lab, meter):
    lab.create(programs.LOAD, *programs.case("rnn_history_in_variable"))
    lab.show_sidebar()
    lab.run(0, 1)
    seconds, kilobytes = meter.run(lab, 2)
    print(f"first run: {kilobytes:,.0f} kB sent, painted after {seconds:.2f} s")
    runs = []
    for number in range(1, RERUNS + 1):
        runs.append(meter.run(lab, 2))
        if number == 1 or number % 10 == 0:
            wait_until_drawn(lab.sidebar)
            widgets = lab.ask_kernel(WIDGET_COUNT)
            print(f"re-run {number}: heap {meter.heap_megabytes():.1f} MB, {widgets} widgets")
    paints, sizes = zip(*runs, strict=True)
    print(f"re-runs: at most {max(sizes):.0f} kB sent")
    print(f"re-runs: painted after {statistics.median(paints):.2f} s (median), {max(paints):.2f} s (worst)")
    lab.close()


def measure_resnet(lab, meter):
    file = lab.server.notebooks / lab.create(programs.LOAD, *programs.RESNET)
    lab.run(0, 1)
    lab.save()
    before = file.stat().st_size
    meter.run(lab, 2)
    seconds, kilobytes = meter.run(lab, 2)
    lab.save()
    print(f"ResNet50: adds {(file.stat().st_size - before) / 1000:.0f} kB to the notebook")
    print(f"ResNet50 re-run: {kilobytes:.0f} kB sent, painted after {seconds:.2f} s")
    heap = meter.heap_megabytes()
    for _ in range(RESNET_RERUNS):
        meter.run(lab, 2)
    print(f"ResNet50: heap {heap:.1f} MB, {meter.heap_megabytes():.1f} MB after {RESNET_RERUNS} more runs")
    lab.close()


def main():
    with tempfile.TemporaryDirectory() as home, serve(Path(home)) as server, sync_playwright() as playwright:
        browser = launch_chromium(playwright, sys.exit)
        page = browser.new_page(viewport={"width": 1400, "height": 1400})
        meter = Meter(page)
        lab = Lab(page, server)
        measure_reruns(lab, meter)
        measure_resnet(lab, meter)


if __name__ == "__main__":
    main()
