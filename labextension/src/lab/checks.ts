import { EditorView } from '@codemirror/view';
import type { Cell, ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { CodeMirrorEditor } from '@jupyterlab/codemirror';
import type { NotebookPanel } from '@jupyterlab/notebook';
import { Throttler } from '@lumino/polling';
import { Signal } from '@lumino/signaling';

import type { Line } from '../content';
import { cellOf } from './locate';
import { type LineMark, positionOf, showMarks } from './marks';
import { type Check, checkOf, isCode } from './summary';

function editorOf(cell: Cell): EditorView | undefined {
  return (cell.editor as CodeMirrorEditor | null)?.editor;
}

/** The checked cells of one notebook, read from their outputs alone. It ends with the notebook. */
export class NotebookChecks {
  readonly changed = new Signal<this, void>(this);
  checks: Check[] = [];

  private selected: ICellModel | null = null;
  private jumping = false;
  private readonly marks = new Map<ICellModel, LineMark[]>();
  private readonly homes = new WeakMap<Line, ICodeCellModel>();
  // A training loop can write to its output hundreds of times a second.
  private readonly rereading = new Throttler(
    () => {
      this.read();
    },
    { limit: 50, edge: 'trailing' },
  );

  constructor(readonly panel: NotebookPanel) {
    panel.model?.cells.changed.connect(this.scheduleRead, this);
    panel.content.activeCellChanged.connect(this.followActiveCell, this);
    panel.disposed.connect(() => {
      this.rereading.dispose();
      Signal.clearData(this);
    });
    void panel.context.ready.then(() => {
      this.scheduleRead();
    });
  }

  /** The check that the sidebar shows: of the cell last selected or run, else the notebook's first. */
  get current(): Check | null {
    const { selected, checks } = this;
    // While a cell runs again it has no report, and another cell's would mislead.
    const awaited = selected && !selected.isDisposed && isCode(selected) && selected.executionCount === null;
    return checks.find(({ cell }) => cell === selected) ?? (awaited ? null : (checks[0] ?? null));
  }

  async reveal(model: ICellModel): Promise<Cell | undefined> {
    const notebook = this.panel.content;
    const index = notebook.widgets.findIndex((cell) => cell.model === model);
    const cell = notebook.widgets[index];
    if (cell) {
      notebook.deselectAll();
      notebook.activeCellIndex = index;
      cell.inputHidden = false;
      if (!cell.inViewport) {
        await notebook.scrollToItem(index).catch(() => undefined); // A later scroll cancels this one.
      }
      await cell.ready;
    }
    return cell;
  }

  async select(model: ICellModel): Promise<void> {
    this.selected = model;
    this.changed.emit();
    (await this.reveal(model))?.inputArea?.node.scrollIntoView({ block: 'nearest' });
  }

  async jump(line: Line): Promise<void> {
    const home = this.homeOf(line);
    // The sidebar stays on its report even when the line is in another checked cell.
    this.jumping = true;
    const revealing = home && this.reveal(home);
    this.jumping = false;
    const cell = await revealing;
    const view = cell && editorOf(cell);
    if (view) {
      const anchor = positionOf(view, line);
      view.dispatch({
        selection: { anchor },
        effects: EditorView.scrollIntoView(anchor, { y: 'nearest', yMargin: 80 }),
      });
      view.focus();
    }
  }

  private get codeCells(): ICodeCellModel[] {
    return [...(this.panel.model?.cells ?? [])].filter(isCode);
  }

  /** Remembered, because running that cell again changes its execution count. */
  private homeOf(line: Line): ICodeCellModel | null {
    const known = this.homes.get(line);
    const home = known && !known.isDisposed ? known : cellOf(line, this.codeCells);
    if (home) {
      this.homes.set(line, home);
    }
    return home;
  }

  private scheduleRead(): void {
    this.rereading.invoke().catch(() => undefined); // It rejects when the notebook closes first.
  }

  private read(): void {
    const cells = this.codeCells;
    for (const cell of cells) {
      cell.outputs.changed.connect(this.scheduleRead, this);
      cell.stateChanged.connect(this.scheduleRead, this);
    }
    const before = this.checks;
    this.checks = cells.flatMap((cell) => {
      const check = checkOf(cell);
      return before.find(({ output }) => output === check?.output) ?? check ?? [];
    });
    const fresh = this.checks.filter(({ cell }) => !before.some((check) => check.cell === cell));
    const active = fresh.find(({ cell }) => cell === this.panel.content.activeCell?.model);
    // One new report is a cell that has just run. Many at once are a notebook being opened.
    this.selected = (fresh.length === 1 ? fresh[0] : active)?.cell ?? this.selected;
    this.markLines();
    this.changed.emit();
  }

  private followActiveCell(): void {
    const active = this.panel.content.activeCell?.model;
    if (active && !this.jumping && this.checks.some(({ cell }) => cell === active)) {
      this.selected = active;
      this.changed.emit();
    }
  }

  private markLines(): void {
    const marked = new Set(this.marks.keys());
    this.marks.clear();
    const findings = this.checks.flatMap(({ summary }) => summary.findings);
    for (const mark of findings.filter((mark): mark is LineMark => mark.severity !== 'note' && !!mark.line)) {
      const home = this.homeOf(mark.line);
      if (home) {
        marked.add(home);
        this.marks.set(home, [...(this.marks.get(home) ?? []), mark]);
      }
    }
    for (const cell of this.panel.content.widgets.filter(({ model }) => marked.has(model))) {
      void cell.ready.then(() => {
        const view = cell.isDisposed ? undefined : editorOf(cell);
        if (view) {
          showMarks(view, this.marks.get(cell.model) ?? []);
        }
      });
    }
  }
}
