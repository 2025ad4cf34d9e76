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
import { type JSX, render } from 'preact';

import type { Line } from '../content';
import { DiffView, NoEdit } from '../diff';
import { Prose } from '../prose';
import { Actions, type Supply } from './actions';
import { holds } from './locate';
import type { Mark } from './summary';

export interface Marked {
  mark: Mark;
  line: Line;
  supply: Supply;
  /** Of the line in the editor, from 0. */
  index: number;
}

type Anchored = Marked & { position: number };

const replaceMarks = StateEffect.define<Anchored[]>();

/** The marks are located anew soon after each edit. Until then they move with the text. */
const anchors = StateField.define<Anchored[]>({
  create: () => [],
  update(current, { effects, changes, docChanged }) {
    const replacement = effects.find((effect) => effect.is(replaceMarks));
    if (replacement?.is(replaceMarks)) {
      return replacement.value;
    }
    return docChanged
      ? current.map((each) => ({ ...each, position: changes.mapPos(each.position, 1) }))
      : current;
  },
});

function codeStart({ from, text }: EditorLine): number {
  return from + text.length - text.trimStart().length;
}

function shown(state: EditorState): (Marked & { from: number; to: number })[] {
  return (state.field(anchors, false) ?? []).flatMap((marked) => {
    const line = state.doc.lineAt(marked.position);
    return holds(line.text, marked.line) ? [{ ...marked, from: codeStart(line), to: line.to }] : [];
  });
}

function underlines(state: EditorState): DecorationSet {
  const ranges = shown(state).map(({ mark, from, to }) =>
    Decoration.mark({ class: `tm-mark tm-lab-${mark.severity}` }).range(from, to),
  );
  return Decoration.set(ranges, true);
}

function Explanation({ mark, supply }: Marked): JSX.Element {
  return (
    <div class={`tm-lab-${mark.severity}`}>
      <div>
        <span class="tm-hover-title">{mark.title}</span> <Prose text={mark.message} />
      </div>
      {mark.details.map((text) => (
        <div>
          <Prose text={text} />
        </div>
      ))}
      {mark.diff && <DiffView diff={mark.diff} />}
      {mark.noEdit && <NoEdit reason={mark.noEdit} />}
      <Actions supply={supply} pick={(other) => other === mark} withCopy />
    </div>
  );
}

function explain(view: EditorView, position: number): Tooltip | null {
  const here = shown(view.state).filter(({ from, to }) => from <= position && position <= to);
  if (!here[0]) {
    return null;
  }
  const create: Tooltip['create'] = () => {
    const dom = document.createElement('div');
    dom.className = 'tm-hover';
    render(
      here.map((marked) => <Explanation {...marked} />),
      dom,
    );
    return {
      dom,
      destroy: () => {
        render(null, dom);
      },
    };
  };
  return { pos: here[0].from, end: here[0].to, create };
}

export function showMarks(view: EditorView, marks: Marked[]): void {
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
  const next = marks
    .filter(({ index }) => index < doc.lines)
    .map((marked) => ({ ...marked, position: codeStart(doc.line(marked.index + 1)) }));
  const isSame = ({ mark, position }: Anchored, index: number): boolean =>
    mark === current[index]?.mark && position === current[index].position;
  if (next.length !== current.length || !next.every(isSame)) {
    view.dispatch({ effects: replaceMarks.of(next) });
  }
}

export function moveCursor(view: EditorView, index: number): void {
  const anchor = codeStart(view.state.doc.line(Math.min(index + 1, view.state.doc.lines)));
  view.dispatch({
    selection: { anchor },
    effects: EditorView.scrollIntoView(anchor, { y: 'nearest', yMargin: 80 }),
  });
  view.focus();
}
