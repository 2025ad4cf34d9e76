"""Starts a real JupyterLab on loopback, and drives it in Chromium."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import nbformat
from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

REPOSITORY = Path(__file__).parents[2]
PATIENCE = 120_000  # ms; the first cell of a notebook imports TensorFlow
SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "docmanager-extension/plugin": {"autosave": False},
}
SERVER_OPTIONS = [
    "--no-browser",
    "--allow-root",
    "--expose-app-in-browser",
    "--ServerApp.ip=127.0.0.1",
    "--ServerApp.port=0",
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]

expect.set_options(timeout=30_000)


def launch_chromium(playwright, give_up):
    """The Chromium on PATH, else Playwright's own. With neither, `give_up` is called with advice."""
    names = ("chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path)
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        give_up("no Chromium: put `chromium` on PATH, or run `uv run playwright install chromium`")
    return playwright.chromium.launch(executable_path=path)


@dataclass(frozen=True)
class Server:
    url: str
    token: str
    notebooks: Path
    home: Path


@contextmanager
def serve(home):
    """A server that keeps all its files under `home`."""
    notebooks = home / "notebooks"
    notebooks.mkdir()
    for name, settings in SETTINGS.items():
        file = home / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True)
        file.write_text(json.dumps(settings))
    token = secrets.token_hex(16)
    folders = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = {
        **os.environ,
        **{variable: str(home / folder) for variable, folder in folders.items()},
        "JUPYTER_TOKEN": token,
        "PYTHONPATH": str(REPOSITORY),  # lets a kernel import tests.views.reports
        "TF_CPP_MIN_LOG_LEVEL": "3",
    }
    command = [sys.executable, "-m", "jupyterlab", *SERVER_OPTIONS]
    with (home / "server.log").open("w") as log:
        process = subprocess.Popen(command, cwd=notebooks, env=environment, stdout=log, stderr=log)
        try:
            yield Server(_wait_for_url(process, home), token, notebooks, home)
        finally:
            process.terminate()
            process.wait(60)


def _wait_for_url(process, home):
    deadline = time.monotonic() + PATIENCE / 1000
    while process.poll() is None and time.monotonic() < deadline:
        for file in (home / "runtime").glob("jpserver-*.json"):
            if file.read_text().rstrip().endswith("}"):
                return json.loads(file.read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{(home / 'server.log').read_text()}")


class Lab:
    """One browser tab. Its methods act on the notebook in front."""

    def __init__(self, page, server):
        self.page = page
        self.server = server
        self.errors = []
        self.sidebar = page.locator("#tapemagic-inspector")
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{server.url}lab/workspaces/{secrets.token_hex(4)}?token={server.token}")
        self._wait_for_app()
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def _wait_for_app(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored.then(() => {})")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def command(self, name, **arguments):
        script = "([name, args]) => jupyterapp.commands.execute(name, args).then(() => {})"
        self.page.evaluate(script, [name, arguments])

    def on_notebook(self, body, argument=None):
        """Run JavaScript in which `panel` is the notebook in front."""
        script = f"async (argument) => {{ const panel = jupyterapp.shell.currentWidget; {body} }}"
        return self.page.evaluate(script, argument)

    def create(self, *sources, name=None):
        name = name or f"{secrets.token_hex(4)}.ipynb"
        kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
        cells = [nbformat.v4.new_code_cell(source) for source in sources]
        notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
        nbformat.write(notebook, self.server.notebooks / name)
        self.open(name)
        return name

    def open(self, name, *, kernel=True):
        preference = {} if kernel else {"kernelPreference": {"shouldStart": False, "canStart": False}}
        self.command("docmanager:open", path=name, options={}, **preference)
        self.page.wait_for_function(
            "name => jupyterapp.shell.currentWidget?.context?.path === name", arg=name
        )
        self.on_notebook("await panel.context.ready")
        if kernel:
            self.wait_until_idle()

    def wait_until_idle(self):
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )

    @property
    def notebook(self):
        return self.page.locator("id=" + self.on_notebook("return panel.id"))

    def cell(self, index):
        return self.notebook.locator(f'.jp-Cell[data-windowed-list-index="{index}"]')

    def select(self, index):
        self.on_notebook("panel.content.deselectAll(); panel.content.activeCellIndex = argument", index)

    def source(self, index):
        return self.on_notebook("return panel.model.cells.get(argument).sharedModel.getSource()", index)

    def edit(self, index, source):
        script = "panel.model.cells.get(argument[0]).sharedModel.setSource(argument[1])"
        self.on_notebook(script, [index, source])

    def start(self, index):
        self.select(index)
        self.page.evaluate("void jupyterapp.commands.execute('notebook:run-cell')")

    def run(self, *indices):
        for index in indices:
            self.select(index)
            self.command("notebook:run-cell")

    def ask_kernel(self, expression):
        script = """
            const request = { code: '', silent: true, user_expressions: { answer: argument } };
            const reply = await panel.sessionContext.session.kernel.requestExecute(request).done;
            return reply.content.user_expressions.answer.data['text/plain'];
        """
        return self.on_notebook(script, expression)

    def cursor(self):
        """The index of the active cell, and the line of its cursor as the editor numbers it."""
        script = """
            const { activeCellIndex, activeCell } = panel.content;
            return [activeCellIndex, activeCell.editor.getCursorPosition().line + 1];
        """
        return tuple(self.on_notebook(script))

    def save(self):
        self.on_notebook("await panel.context.save()")

    def close(self):
        """Close the notebook and end its kernel."""
        self.on_notebook("await panel.sessionContext.shutdown(); panel.dispose()")

    def reload(self):
        name = self.on_notebook("return panel.context.path")
        self.page.reload()
        self._wait_for_app()
        self.open(name)

    def choose_in_palette(self, label):
        item = self.page.locator(".lm-CommandPalette-item", has_text=label)
        search = self.page.locator(".jp-ModalCommandPalette input")
        deadline = time.monotonic() + PATIENCE / 1000
        # The palette closes when it loses the focus, which a widget that is still opening may take.
        while True:
            self.command("apputils:activate-command-palette")
            try:
                search.fill(label, timeout=5000)
                return item.click(timeout=5000)
            except PlaywrightTimeoutError:
                if time.monotonic() > deadline:
                    raise

    def set_theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name}")
        self.page.locator(f'body[data-jp-theme-name="JupyterLab {name}"]').wait_for(state="attached")
        self.page.locator("#jupyterlab-splash").wait_for(state="detached")

    def show_sidebar(self):
        self.command("tapemagic:show-inspector")

    def end_kernels(self):
        self.page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
