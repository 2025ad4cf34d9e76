/** What a run asks of the kernel. None of it enters the history, or shows in the notebook. */
import type { ISessionContext } from '@jupyterlab/apputils';

import { WORDS } from '../words';

const WORKSPACE =
  '__import__("tapemagic.hosts.ipython.workspace").hosts.ipython.workspace.workspace_of(get_ipython())';

interface Answer {
  status: string;
  evalue?: string;
  data?: { 'application/json'?: [string | null] };
}

/** It throws with the kernel's own words where the expression raises. */
async function evaluate({ session }: ISessionContext, expression: string): Promise<string | null> {
  const reply = await session?.kernel?.requestExecute({
    code: '',
    silent: true,
    store_history: false,
    stop_on_error: false,
    user_expressions: { answer: `__import__("IPython.display").display.JSON([${expression}])` },
  }).done;
  const answer = reply?.content.status === 'ok' ? (reply.content.user_expressions.answer as unknown) : null;
  const { data, evalue } = (answer ?? {}) as Partial<Answer>;
  if (!data?.['application/json']) {
    throw new Error(evalue ?? WORDS.noAnswer);
  }
  return data['application/json'][0];
}

/** The JSON of strings, numbers and lists of them is also Python. */
function call(method: string, ...values: (string | number | string[])[]): string {
  return `${WORKSPACE}.${method}(*${JSON.stringify(values)})`;
}

/** The text that this kernel ran under a count. It needs no tapemagic there. */
export function inputOf(context: ISessionContext, count: number): Promise<string | null> {
  return evaluate(context, `get_ipython().user_ns.get("_i${count}")`);
}

export async function definitionsIn(
  context: ISessionContext,
  text: string,
  names: string[],
): Promise<string> {
  return (await evaluate(context, call('definitions', text, names)))?.trim() ?? '';
}

export async function redefine(
  context: ISessionContext,
  count: number,
  text: string,
  names: string[],
): Promise<void> {
  await evaluate(context, call('redefine', count, text, names));
}
