/** Finds a reported line again in a notebook that may have been edited since. */
import type { ICodeCellModel } from '@jupyterlab/cells';

import type { Line } from '../content';

export function holds(text: string, line: Line): boolean {
  // Of a `%time` line, a report holds only the Python that ran.
  const python = (code: string): string => code.trim().replace(/^%time\s+/, '');
  return python(text) === python(line.code);
}

/** The number of the nearest line that still has the reported text. */
export function lineIn(source: string, line: Line): number | null {
  const matches = source.split(/\r\n?|\n/).flatMap((text, index) => (holds(text, line) ? [index + 1] : []));
  return matches.sort((a, b) => Math.abs(a - line.number) - Math.abs(b - line.number))[0] ?? null;
}

export function cellOf(line: Line, cells: ICodeCellModel[]): ICodeCellModel | null {
  const named = cells.find(({ id }) => id === line.cellId);
  if (named) {
    return named;
  }
  // Cells that ran before the extension was loaded have no id, and a restart repeats execution counts.
  const holding = cells.filter((cell) => lineIn(cell.sharedModel.getSource(), line) !== null);
  const counted = cells.filter(({ executionCount }) => line.cell !== null && executionCount === line.cell);
  if (counted.length > 0) {
    return counted.find((cell) => holding.includes(cell)) ?? null;
  }
  return holding.length === 1 ? (holding[0] ?? null) : null;
}
