import type { ComponentChildren, JSX } from 'preact';
import { useErrorBoundary } from 'preact/hooks';

import { fill, type Words } from '../content';

/** A fault in one drawing is shown in its place, and the rest of the panel stays. */
export function Contained({ words, children }: { words: Words; children: ComponentChildren }): JSX.Element {
  const [error] = useErrorBoundary() as [unknown, unknown];
  return error instanceof Error ? (
    <p class="tm-unseen tm-warning">{fill(words.noPlots, error.message)}</p>
  ) : (
    <>{children}</>
  );
}
