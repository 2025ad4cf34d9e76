const MOVES: Partial<Record<string, number>> = {
  ArrowDown: 1,
  ArrowRight: 1,
  ArrowUp: -1,
  ArrowLeft: -1,
  End: Infinity,
  Home: -Infinity,
};

/** A long list of buttons is one stop for Tab, and the arrow keys move within it. */
export function moveAmongButtons(event: KeyboardEvent): void {
  const move = MOVES[event.key];
  const buttons = [...(event.currentTarget as HTMLElement).querySelectorAll('button')];
  const index = buttons.indexOf(event.target as HTMLButtonElement);
  if (move !== undefined && index >= 0) {
    event.preventDefault();
    buttons[Math.max(0, Math.min(buttons.length - 1, index + move))]?.focus();
  }
}
