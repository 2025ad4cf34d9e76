/** Finds the cells that must run before the checked one, as the notebook has them now. It runs nothing. */
import type { ICodeCellModel } from '@jupyterlab/cells';

import { WORDS } from '../words';
import { isEdited } from './drift';
import type { Locator } from './locate';
import type { Mark, Step } from './summary';

export interface Task extends Omit<Step, 'cell' | 'cellId'> {
  /** The count that the cell shows now, or else the one that it had. */
  count: number;
  cell: ICodeCellModel | undefined;
  state: 'as it ran' | 'edited' | 'below' | 'gone';
}

export function willRun(task: Task): task is Task & { cell: ICodeCellModel } {
  return task.state === 'as it ran' || task.state === 'edited';
}

export function needsConsent(tasks: Task[]): boolean {
  return tasks.some(({ harmless, state }) => !harmless || state !== 'as it ran');
}

/** An output of an earlier release names its cells, and does not say what they do. */
function stepsOf({ steps, edits = [], reruns = [] }: Mark): Step[] {
  const cells = [...edits, ...reruns.map((cell) => ({ cell, cellId: null }))];
  const unknown = { definitions: [], harmless: false, effect: WORDS.unknownEffect };
  return steps ?? cells.flatMap(({ cell, cellId }) => (cell === null ? [] : { cell, cellId, ...unknown }));
}

/** What two fixes ask of one cell. */
function merged(one: Step, other: Step): Step {
  if (one.definitions.length > 0 && other.definitions.length > 0) {
    return {
      ...one,
      definitions: [...new Set([...one.definitions, ...other.definitions])],
      harmless: one.harmless && other.harmless,
      effect: [...new Set([...one.effect.split('; '), other.effect])].join('; '),
    };
  }
  return one.definitions.length > 0 ? other : one;
}

/** For the fixes in `marks`, in the notebook's order. `applied` are those that the cells' text has. */
export function tasksFor(marks: Mark[], applied: Mark[], locator: Locator): Task[] {
  const { cell: checked, summary } = locator.check;
  const steps = new Map<ICodeCellModel | number, Step>();
  for (const step of marks.flatMap(stepsOf).filter(({ cell }) => cell !== summary.cell)) {
    const key = locator.rerun(step.cell, step.cellId) ?? step.cell;
    const known = steps.get(key);
    steps.set(key, known ? merged(known, step) : step);
  }
  steps.delete(checked);
  const cells = locator.cells();
  const position = ({ cell }: { cell?: ICodeCellModel }): number => cells.indexOf(cell ?? checked);
  const tasks = [...steps].map(([cell, step]): Task => {
    if (typeof cell === 'number') {
      return { ...step, count: cell, cell: undefined, state: 'gone' };
    }
    const text = isEdited(step.cell, cell, applied, locator) ? 'edited' : 'as it ran';
    const state = position({ cell }) > cells.indexOf(checked) ? 'below' : text;
    return { ...step, count: cell.executionCount ?? step.cell, cell, state };
  });
  return tasks.sort((a, b) => position(a) - position(b));
}
