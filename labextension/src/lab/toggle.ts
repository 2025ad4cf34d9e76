/** Adds `%%tapecheck` to a cell, or takes it away. */
import type { ICellModel } from '@jupyterlab/cells';
import type { NotebookPanel } from '@jupyterlab/notebook';

const MAGIC = '%%tapecheck\n';
const LOAD = '%load_ext tapemagic';
// The magic may stand below blank lines and other cell magics.
const MAGIC_LINE = /^((?:[ \t]*(?:%%.*)?\r?\n)*?)([ \t]*%%tapecheck\b.*(?:\r?\n|$))/;
const LOAD_LINE = /^\s*%(re)?load_ext\s+tapemagic\b/m;

/** In the kernel, so that the cell runs now, and in the notebook, so that it runs after a restart. */
function loadExtension(panel: NotebookPanel, index: number): void {
  const above = panel.content.widgets.slice(0, index).map(({ model }) => model);
  if (!above.some(({ type, sharedModel }) => type === 'code' && LOAD_LINE.test(sharedModel.getSource()))) {
    panel.model?.sharedModel.insertCell(index, {
      cell_type: 'code',
      source: LOAD,
      metadata: { trusted: true },
    });
    panel.content.activeCellIndex = index + 1;
  }
  panel.sessionContext.session?.kernel?.requestExecute({
    code: LOAD,
    silent: true,
    store_history: false,
    stop_on_error: false,
  });
}

export function toggleCheck(panel: NotebookPanel, cell: ICellModel): void {
  const [, before, magic] = MAGIC_LINE.exec(cell.sharedModel.getSource()) ?? [];
  if (before !== undefined && magic !== undefined) {
    cell.sharedModel.updateSource(before.length, before.length + magic.length, '');
  } else {
    cell.sharedModel.updateSource(0, 0, MAGIC);
    loadExtension(
      panel,
      panel.content.widgets.findIndex(({ model }) => model === cell),
    );
  }
}
