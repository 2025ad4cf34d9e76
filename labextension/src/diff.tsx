import type { JSX } from 'preact';
import { useState } from 'preact/hooks';

import type { Diff } from './content';
import { Breakable, Prose } from './prose';
import { WORDS } from './words';

export function DiffView({ diff }: { diff: Diff }): JSX.Element {
  return (
    <>
      <div class="tm-diff">
        <div class="tm-diff-head">{diff.safetyText}</div>
        {diff.patches.map(({ place, lines }) => (
          <>
            {place && <div class="tm-diff-head">{place}</div>}
            <div class="tm-diff-lines">
              {lines.map(({ sign, number, text }) => (
                <div class="tm-diff-line" data-sign={sign} data-number={number}>
                  <span>{sign}</span>
                  <span>
                    <Breakable code={text} />
                  </span>
                </div>
              ))}
            </div>
          </>
        ))}
      </div>
      <Remark label={WORDS.caution} text={diff.caution} />
      <Remark label={WORDS.afterwards} text={diff.afterwards} />
    </>
  );
}

function Remark({ label, text }: { label: string; text?: string | null }): JSX.Element | null {
  return text ? (
    <div class="tm-remark">
      <b>{label}</b> <Prose text={text} />
    </div>
  ) : null;
}

export function NoEdit({ reason }: { reason: string }): JSX.Element {
  return (
    <div class="tm-remark tm-no-edit">
      {WORDS.noEdit} <Prose text={reason} />
    </div>
  );
}

export function CopyButton({ diff, look = 'tm-button' }: { diff: Diff; look?: string }): JSX.Element {
  const [label, setLabel] = useState(WORDS.copy);
  const copy = async (): Promise<void> => {
    try {
      await navigator.clipboard.writeText(diff.toCopy);
      setLabel(WORDS.copied);
    } catch {
      // A page served over plain HTTP has no clipboard, and an iframe may be denied it.
      setLabel(WORDS.notCopied);
    }
  };
  return (
    <button
      class={look}
      onClick={(event) => {
        event.stopPropagation();
        void copy();
      }}
      onBlur={() => {
        setLabel(WORDS.copy);
      }}
    >
      {label}
    </button>
  );
}
