import type { Line } from './content';

/** The panel asks with a DOM event, so it works the same where no extension listens. */
const JUMP = 'tapemagic:jump';

export function requestJump(from: EventTarget | null, line: Line | null): void {
  if (line) {
    from?.dispatchEvent(new CustomEvent(JUMP, { detail: line, bubbles: true }));
  }
}

export function onJump(within: EventTarget, jump: (line: Line) => void): void {
  within.addEventListener(JUMP, (event) => {
    jump((event as CustomEvent<Line>).detail);
  });
}
