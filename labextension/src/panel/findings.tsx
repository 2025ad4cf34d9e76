import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';

import { type Excerpt, fill, type Finding } from '../content';
import { CopyButton, DiffView, NoEdit } from '../diff';
import { requestJump } from '../jump';
import { Breakable, Prose } from '../prose';
import { Slot } from '../slot';
import { chainFigure } from './charts/chain';
import { type Canvas, Plot } from './plot';
import type { Selection } from './selection';

const SHOWN_AT_FIRST = 5;
const LISTED_NOTES = 3;
const CARD_PADDING = 28;

interface Shared {
  canvas: Canvas;
  selection: Selection | null;
  select: (selection: Selection) => void;
}

function Code({ excerpt }: { excerpt: Excerpt }): JSX.Element {
  const [before, underlined, after] = excerpt.code;
  return (
    <div class="tm-code">
      <span class="tm-number">{excerpt.number}</span>
      <div>
        <div class="tm-source">
          <Breakable code={before} />
          <mark>
            <Breakable code={underlined} />
          </mark>
          <Breakable code={after} />
        </div>
        <div class="tm-label">
          <Prose text={excerpt.label} />
        </div>
      </div>
    </div>
  );
}

function Chain({ finding, canvas }: { finding: Finding; canvas: Canvas }): JSX.Element {
  const figure = useMemo(
    () => chainFigure(finding, { ...canvas, width: canvas.width - CARD_PADDING }),
    [finding, canvas],
  );
  return (
    <figure
      onClick={(event) => {
        event.stopPropagation();
      }}
    >
      <figcaption class="tm-aside">{canvas.words.chain}</figcaption>
      <Plot name="chain" figure={figure} canvas={canvas} />
    </figure>
  );
}

function Heading({ finding }: { finding: Finding }): JSX.Element {
  return (
    <>
      <span class="tm-cause">
        {finding.sign} {finding.severity} · {finding.cause}
      </span>{' '}
      <span class="tm-message">
        <Prose text={finding.message} />
      </span>
    </>
  );
}

function Explanation({ finding, canvas }: { finding: Finding; canvas: Canvas }): JSX.Element {
  const { words } = canvas;
  const place = ({ line, place }: Excerpt): JSX.Element => (
    <button class="tm-place" title={line ? words.goTo : undefined}>
      {place}
    </button>
  );
  return (
    <>
      <div class="tm-where">
        {place(finding.excerpt)}
        {finding.circumstances.map((fact) => (
          <span class="tm-tag">{fact}</span>
        ))}
      </div>
      <Code excerpt={finding.excerpt} />
      {finding.related.map((excerpt) => (
        <div
          class="tm-related"
          onClick={(event) => {
            event.stopPropagation();
            requestJump(event.target, excerpt.line);
          }}
        >
          {place(excerpt)} <Prose text={excerpt.label} />{' '}
          {excerpt.code.some(Boolean) && (
            <code>
              <Breakable code={excerpt.code.join('')} />
            </code>
          )}
        </div>
      ))}
      <dl>
        <dt>{words.why}</dt>
        <dd>
          <Prose text={finding.why} />
        </dd>
        <dt class="tm-fix">{words.fix}</dt>
        <dd>
          <Prose text={finding.fix} />
        </dd>
      </dl>
      {finding.diff && <DiffView diff={finding.diff} />}
      {finding.noEdit && <NoEdit reason={finding.noEdit} />}
      <div class="tm-actions">
        <Slot finding={finding.id} />
        {finding.diff && <CopyButton diff={finding.diff} />}
      </div>
      {finding.chain.length > 1 && canvas.width > 0 && <Chain finding={finding} canvas={canvas} />}
    </>
  );
}

function Card({ finding, canvas, selection, select }: Shared & { finding: Finding }): JSX.Element {
  const selected = selection?.kind === 'finding' && selection.id === finding.id;
  const classes = `tm-finding tm-${finding.severity}${selected ? ' tm-selected' : ''}`;
  const choose = (event: MouseEvent): void => {
    const card = event.currentTarget as HTMLElement;
    const dragged = getSelection();
    // Someone who drags over the fix wants to copy it.
    if (!dragged || dragged.isCollapsed || !card.contains(dragged.anchorNode)) {
      select({ kind: 'finding', id: finding.id });
      requestJump(card, finding.excerpt.line);
    }
  };
  const explanation = <Explanation finding={finding} canvas={canvas} />;
  return finding.severity === 'note' ? (
    <details class={classes}>
      <summary>
        <Heading finding={finding} />
      </summary>
      <div onClick={choose}>{explanation}</div>
    </details>
  ) : (
    <article class={classes} onClick={choose}>
      <div>
        <Heading finding={finding} />
      </div>
      {explanation}
    </article>
  );
}

export function Findings({ findings, ...shared }: Shared & { findings: Finding[] }): JSX.Element {
  const { words } = shared.canvas;
  const [all, showAll] = useState(false);
  const card = (finding: Finding): JSX.Element => <Card key={finding.id} finding={finding} {...shared} />;
  const problems = findings.filter(({ severity }) => severity !== 'note');
  const notes = findings.filter(({ severity }) => severity === 'note');
  const shown = all || problems.length <= SHOWN_AT_FIRST + 1 ? problems : problems.slice(0, SHOWN_AT_FIRST);
  return (
    <div class="tm-findings">
      {shown.map(card)}
      {shown.length < problems.length && (
        <button
          class="tm-button"
          onClick={() => {
            showAll(true);
          }}
        >
          {fill(words.moreFindings, problems.length - shown.length)}
        </button>
      )}
      {notes.length > LISTED_NOTES ? (
        <details class="tm-notes">
          <summary>{fill(words.notes, notes.length)}</summary>
          {notes.map(card)}
        </details>
      ) : (
        notes.map(card)
      )}
    </div>
  );
}
