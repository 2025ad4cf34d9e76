/** What the extension needs of a notebook or a console. */
import type { ISessionContext } from '@jupyterlab/apputils';
import type { Cell, ICellModel } from '@jupyterlab/cells';
import type { ConsolePanel } from '@jupyterlab/console';
import { NotebookActions, type NotebookPanel } from '@jupyterlab/notebook';
import type { IRenderMimeRegistry } from '@jupyterlab/rendermime';
import type { Widget } from '@lumino/widgets';

import { definitionsIn, redefine } from './kernel';
import { isCode } from './summary';

export interface Sheet {
  readonly panel: Widget;
  readonly rendermime: IRenderMimeRegistry;
  readonly sessionContext: ISessionContext;
  /** A console's inputs are history: a fix is run as new inputs, and changes none. */
  readonly editable: boolean;
  cells(): readonly Cell[];
  activeCell(): ICellModel | undefined;
  onCellsChanged(listener: () => void): void;
  onActiveCellChanged(listener: () => void): void;
  reveal(cell: Cell): Promise<void>;
  /** A console enters `text` in its place. Like the next two, it gives whether there was no error. */
  run(cell: ICellModel, text: string): Promise<boolean>;
  /** Runs only the definitions of these names, from the text of the cell with that count. */
  define(count: number, text: string, names: string[]): Promise<boolean>;
  runAllAbove?(cell: ICellModel): Promise<boolean>;
}

export function notebookSheet(panel: NotebookPanel): Sheet {
  const { content: notebook, sessionContext } = panel;
  return {
    panel,
    sessionContext,
    rendermime: notebook.rendermime,
    editable: true,
    cells: () => notebook.widgets,
    activeCell: () => notebook.activeCell?.model,
    onCellsChanged(listener) {
      panel.model?.cells.changed.connect(listener, panel);
      void panel.context.ready.then(listener);
    },
    onActiveCellChanged(listener) {
      notebook.activeCellChanged.connect(listener, panel);
    },
    async reveal(cell) {
      notebook.deselectAll();
      notebook.activeCellIndex = notebook.widgets.indexOf(cell);
      cell.inputHidden = false;
      if (!cell.inViewport) {
        // A later scroll cancels this one.
        await notebook.scrollToItem(notebook.activeCellIndex).catch(() => undefined);
      }
    },
    run(cell) {
      const widgets = notebook.widgets.filter(({ model }) => model === cell);
      return NotebookActions.runCells(notebook, widgets, sessionContext);
    },
    async define(count, text, names) {
      await redefine(sessionContext, count, text, names);
      return true;
    },
    async runAllAbove(cell) {
      notebook.deselectAll();
      notebook.activeCellIndex = notebook.widgets.findIndex(({ model }) => model === cell);
      // With nothing above, JupyterLab answers as it does for an error.
      return notebook.activeCellIndex === 0 || NotebookActions.runAllAbove(notebook, sessionContext);
    },
  };
}

export function consoleSheet(panel: ConsolePanel): Sheet {
  const { console, sessionContext } = panel;
  const enter = async (text: string): Promise<boolean> => {
    const running = console.inject(text);
    const entered = [...console.cells].at(-1)?.model;
    await running;
    return (
      !!entered && isCode(entered) && !entered.outputs.toJSON().some((each) => each.output_type === 'error')
    );
  };
  return {
    panel,
    sessionContext,
    rendermime: console.rendermime,
    editable: false,
    cells: () => (console.isDisposed ? [] : [...console.cells]),
    activeCell: () => undefined,
    onCellsChanged(listener) {
      console.cells.changed.connect(listener, panel);
    },
    onActiveCellChanged: () => undefined,
    reveal: () => Promise.resolve(),
    run: (_cell, text) => enter(text),
    define: async (_count, text, names) => enter(await definitionsIn(sessionContext, text, names)),
  };
}
