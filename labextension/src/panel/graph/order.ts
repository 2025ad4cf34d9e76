import type { Call, FlowNode } from '../../content';
import { neighbours } from '../selection';

/** Depth first: each node comes after all that it leads to, except along a cycle. */
function postOrder(roots: string[], next: Map<string, string[]>): string[] {
  const stack = roots.map((id) => ({ id, entered: false })).reverse();
  const seen = new Set<string>();
  const order: string[] = [];
  for (let top = stack.pop(); top; top = stack.pop()) {
    if (top.entered) {
      order.push(top.id);
    } else if (!seen.has(top.id)) {
      seen.add(top.id);
      stack.push(
        { id: top.id, entered: true },
        ...(next.get(top.id) ?? []).map((id) => ({ id, entered: false })),
      );
    }
  }
  return order;
}

/** The nodes as values pass them, with each branch kept together. */
export function forwardOrder({ nodes, edges }: Call): FlowNode[] {
  const beginningWith = (kind: FlowNode['kind']): string[] =>
    [...nodes.filter((node) => node.kind === kind), ...nodes].map(({ id }) => id);
  // A walk from the sources tells which edges close a loop. One from the target, without those, gives the order.
  const finished = new Map(
    postOrder(beginningWith('source'), neighbours(edges, 'forward')).map((id, index) => [id, index]),
  );
  const onward = edges.filter(({ start, end }) => (finished.get(start) ?? 0) > (finished.get(end) ?? 0));
  const inputs = neighbours(onward, 'backward');
  const order = postOrder(beginningWith('target'), inputs);
  const byId = new Map(nodes.map((node) => [node.id, node]));
  // A step that only leads back into its loop is met after the target. It belongs behind its inputs.
  for (const id of order.splice(order.findIndex((id) => byId.get(id)?.kind === 'target') + 1)) {
    order.splice(1 + Math.max(-1, ...(inputs.get(id) ?? []).map((input) => order.indexOf(input))), 0, id);
  }
  return order.flatMap((id) => byId.get(id) ?? []);
}
