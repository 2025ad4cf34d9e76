/** The questions that come before a run which could lose work. */
import { Dialog } from '@jupyterlab/apputils';
import { Widget } from '@lumino/widgets';
import { type JSX, render } from 'preact';

import { fill } from '../content';
import { Prose } from '../prose';
import { WORDS } from '../words';
import { type Task, willRun } from './tasks';

async function ask(title: string, content: JSX.Element, label: string): Promise<boolean> {
  const body = new Widget();
  body.addClass('tm-consent');
  render(content, body.node);
  const buttons = [Dialog.cancelButton(), Dialog.warnButton({ label })];
  const dialog = new Dialog({ title, body, buttons, defaultButton: 0 });
  // The second half of the double click that opened it must not answer it.
  const swallow = (event: MouseEvent): void => {
    if (event.detail > 1) {
      event.preventDefault();
      event.stopImmediatePropagation();
    }
  };
  dialog.node.addEventListener('mousedown', swallow, true);
  dialog.node.addEventListener('click', swallow, true);
  return (await dialog.launch()).button.accept;
}

function Row({ task }: { task: Task }): JSX.Element {
  const { count, cell, state, effect, definitions } = task;
  const warning = { 'as it ran': null, edited: WORDS.wasEdited, below: WORDS.isBelow, gone: WORDS.isGone }[
    state
  ];
  const title = fill(definitions.length > 0 ? WORDS.partOfCell : WORDS.wholeCell, count);
  return (
    <li data-state={state}>
      <b>{title}</b> <Prose text={willRun(task) ? `${effect}.` : fill(WORDS.skipped, effect)} />
      {warning && <div class="tm-lab-status tm-lab-warning">{warning}</div>}
      {cell && definitions.length === 0 && <pre>{cell.sharedModel.getSource().trim()}</pre>}
    </li>
  );
}

export function mayRun(tasks: Task[]): Promise<boolean> {
  const count = tasks.filter(willRun).length + 1;
  const content = (
    <>
      <ol>
        {tasks.map((task) => (
          <Row task={task} />
        ))}
      </ol>
      <p>{WORDS.checkedLast}</p>
    </>
  );
  return ask(WORDS.consentTitle, content, count > 1 ? fill(WORDS.runSeveral, count) : WORDS.run);
}

export function mayRunAllAbove(): Promise<boolean> {
  return ask(WORDS.newKernelTitle, <p>{WORDS.newKernel}</p>, WORDS.runAllAbove);
}
