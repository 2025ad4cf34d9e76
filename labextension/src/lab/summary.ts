import type { ICellModel, ICodeCellModel } from '@jupyterlab/cells';
import type { IRenderMime } from '@jupyterlab/rendermime';

import type { Line, Severity, Verdict } from '../content';

/** Written by tapemagic/views/bundle.py. Saved notebooks hold it, so this version must stay readable. */
export const SUMMARY_MIME = 'application/vnd.tapemagic.summary.v1+json';

export interface Mark {
  severity: Severity;
  title: string;
  message: string;
  details: string[];
  line: Line | null;
}

export interface Summary {
  verdict: Verdict;
  findings: Mark[];
}

/** A cell whose output holds a report. */
export interface Check {
  cell: ICodeCellModel;
  output: IRenderMime.IMimeModel;
  summary: Summary;
}

export function summaryOf(output: IRenderMime.IMimeModel): Summary | null {
  const found = output.data[SUMMARY_MIME] as Partial<Summary> | null | undefined;
  return typeof found?.verdict?.text === 'string' && Array.isArray(found.findings)
    ? (found as Summary)
    : null;
}

export function isCode(cell: ICellModel): cell is ICodeCellModel {
  return cell.type === 'code';
}

export function checkOf(cell: ICodeCellModel): Check | null {
  for (let index = cell.outputs.length - 1; index >= 0; index--) {
    const output = cell.outputs.get(index);
    const summary = summaryOf(output);
    if (summary) {
      return { cell, output, summary };
    }
  }
  return null;
}
