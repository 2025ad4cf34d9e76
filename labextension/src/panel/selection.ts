import { type Call, type Finding, type FlowEdge, isSource } from '../content';

export type Selection =
  { kind: 'variable'; id: string } | { kind: 'finding'; id: string } | { kind: 'node'; id: string };

/** The nodes and the variables on the paths of what is selected. */
export interface Highlight {
  nodes: Set<string>;
  variables: Set<string>;
}

/** For each node, those that its edges lead to in the given direction. */
export function neighbours(edges: FlowEdge[], direction: 'forward' | 'backward'): Map<string, string[]> {
  const found = new Map<string, string[]>();
  for (const { start, end } of edges) {
    const [here, there] = direction === 'forward' ? [start, end] : [end, start];
    const known = found.get(here) ?? [];
    known.push(there);
    found.set(here, known);
  }
  return found;
}

function reach(call: Call, seeds: string[], direction: 'forward' | 'backward'): Set<string> {
  const next = neighbours(call.edges, direction);
  const reached = new Set(seeds);
  // A set's iterator also visits what is added on the way.
  for (const node of reached) {
    next.get(node)?.forEach((other) => reached.add(other));
  }
  return reached;
}

function pathsThrough(call: Call, seeds: string[]): Set<string> {
  return new Set([...reach(call, seeds, 'backward'), ...reach(call, seeds, 'forward')]);
}

function pathsFrom(call: Call, names: Set<string>): Set<string> {
  const sources = call.variables.filter(isSource).filter(({ name }) => names.has(name));
  return reach(
    call,
    sources.flatMap(({ gradient }) => gradient.node ?? []),
    'forward',
  );
}

function ofFinding(call: Call, finding: Finding): Highlight {
  const variables = new Set(finding.sources);
  const fromSources = pathsFrom(call, variables);
  const cuts = call.edges.filter((edge) => edge.finding === finding.id);
  const guilty = call.nodes.filter((node) => node.findings.includes(finding.id)).map(({ id }) => id);
  if (cuts.length + guilty.length === 0) {
    return { nodes: fromSources, variables };
  }
  const before = reach(call, [...guilty, ...cuts.map(({ start }) => start)], 'backward');
  const after = reach(call, cuts.length ? cuts.map(({ end }) => end) : guilty, 'forward');
  const affected = [...before].filter((id) => fromSources.size === 0 || fromSources.has(id));
  return { nodes: new Set([...affected, ...guilty, ...after]), variables };
}

/** Null when nothing is selected, or when a live update took the selected thing away. */
export function highlight(call: Call, findings: Finding[], selection: Selection | null): Highlight | null {
  if (selection?.kind === 'variable' && call.variables.some(({ name }) => name === selection.id)) {
    const variables = new Set([selection.id]);
    return { nodes: pathsFrom(call, variables), variables };
  }
  if (selection?.kind === 'node' && call.nodes.some(({ id }) => id === selection.id)) {
    const nodes = pathsThrough(call, [selection.id]);
    const sources = call.variables.filter(isSource).filter(({ gradient }) => nodes.has(gradient.node ?? ''));
    return { nodes, variables: new Set(sources.map(({ name }) => name)) };
  }
  const finding = findings.find(({ id }) => selection?.kind === 'finding' && id === selection.id);
  return finding && call.findings.includes(finding.id) ? ofFinding(call, finding) : null;
}
