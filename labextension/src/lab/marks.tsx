/** Underlines a finding's line in a CodeMirror editor, with its message and fix on hover. */
import { type EditorState, type Line as EditorLine, StateEffect, StateField } from '@codemirror/state';
import {
  Decoration,
  type DecorationSet,
  EditorView,
  hoverTooltip,
  type Tooltip,
  tooltips,
} from '@codemirror/view';
import { render } from 'preact';

import type { Line } from '../content';
import { Prose } from '../prose';
import { holds, lineIn } from './locate';
import type { Mark } from './summary';

export type LineMark = Mark & { line: Line };

/** A mark keeps its place while its line reads otherwise, so that an undo brings it back. */
interface Anchored {
  mark: LineMark;
  position: number;
}

const replaceMarks = StateEffect.define<Anchored[]>();

const anchors = StateField.define<Anchored[]>({
  create: () => [],
  update(current, { effects, changes, docChanged, newDoc, startState }) {
    const replacement = effects.find((effect) => effect.is(replaceMarks));
    if (replacement?.is(replaceMarks)) {
      return replacement.value;
    }
    return !docChanged
      ? current
      : current.map(({ mark, position }) => {
          const mapped = changes.mapPos(position, 1);
          const before = startState.doc.lineAt(position);
          // Moving a line, or pasting over the cell, deletes the text and inserts it again.
          const inserted: number[] = [];
          if (!holds(newDoc.lineAt(mapped).text, mark.line)) {
            changes.iterChanges((_from, _to, start, _end, text) => {
              const number = lineIn(text.toString(), { ...mark.line, number: before.number });
              if (number !== null) {
                inserted.push(start + text.line(number).from + indentation(text.line(number)));
              }
            });
          }
          return { mark, position: inserted[0] ?? mapped };
        });
  },
});

function indentation({ text }: EditorLine): number {
  return text.length - text.trimStart().length;
}

function shown(state: EditorState): { mark: LineMark; from: number; to: number }[] {
  return (state.field(anchors, false) ?? []).flatMap(({ mark, position }) => {
    const line = state.doc.lineAt(position);
    return holds(line.text, mark.line) ? [{ mark, from: line.from + indentation(line), to: line.to }] : [];
  });
}

function underlines(state: EditorState): DecorationSet {
  const ranges = shown(state).map(({ mark, from, to }) =>
    Decoration.mark({ class: `tm-mark tm-lab-${mark.severity}` }).range(from, to),
  );
  return Decoration.set(ranges, true);
}

function explain(view: EditorView, position: number): Tooltip | null {
  const here = shown(view.state).filter(({ from, to }) => from <= position && position <= to);
  if (!here[0]) {
    return null;
  }
  const dom = document.createElement('div');
  dom.className = 'tm-hover';
  render(
    here.map(({ mark }) => (
      <div class={`tm-lab-${mark.severity}`}>
        <div>
          <span class="tm-hover-title">{mark.title}</span> <Prose text={mark.message} />
        </div>
        {mark.details.map((text) => (
          <div>
            <Prose text={text} />
          </div>
        ))}
      </div>
    )),
    dom,
  );
  return { pos: here[0].from, end: here[0].to, create: () => ({ dom }) };
}

export function showMarks(view: EditorView, marks: LineMark[]): void {
  if (!view.state.field(anchors, false) && marks.length > 0) {
    // Inside the cell, a tooltip would be clipped by it.
    const extension = [
      anchors,
      EditorView.decorations.compute([anchors], underlines),
      hoverTooltip(explain),
      tooltips({ parent: document.body }),
    ];
    view.dispatch({ effects: StateEffect.appendConfig.of(extension) });
  }
  const { doc } = view.state;
  const current = view.state.field(anchors, false) ?? [];
  const next = marks.flatMap((mark) => {
    const kept = current.find((anchored) => anchored.mark === mark);
    const number = kept ? null : lineIn(doc.toString(), mark.line);
    return (
      kept ??
      (number === null ? [] : { mark, position: doc.line(number).from + indentation(doc.line(number)) })
    );
  });
  if (next.length !== current.length || next.some((anchored, index) => anchored !== current[index])) {
    view.dispatch({ effects: replaceMarks.of(next) });
  }
}

/** Where a reported line is now: by its mark, else by its text, else by its old number. */
export function positionOf({ state }: EditorView, line: Line): number {
  const marked = state
    .field(anchors, false)
    ?.find(({ mark }) => mark.line.number === line.number && holds(mark.line.code, line));
  const number = marked
    ? state.doc.lineAt(marked.position).number
    : (lineIn(state.doc.toString(), line) ?? line.number);
  const found = state.doc.line(Math.max(1, Math.min(number, state.doc.lines)));
  return found.from + indentation(found);
}
