/** Turns the units in view into labelled boxes, and their edges into links between those. */
import { type Call, fill, type FlowEdge, type Severity, type Words } from '../../content';
import { groupBy, isLive, type Unit } from './fold';

export interface TextLine {
  text: string;
  role: 'label' | 'caption' | 'badge';
}

export interface Box {
  id: string;
  lines: TextLine[];
  look: 'live' | 'dead' | Severity;
  /** The ids of the flow's nodes that it stands for. */
  nodes: string[];
  /** Absent from the badge that sits on a cut. */
  unit?: Unit;
  finding?: string | null;
}

export interface Link {
  from: string;
  to: string;
  look: Box['look'];
  /** Of the largest gradient along it. */
  norm: number;
  edges: FlowEdge[];
}

export interface Diagram {
  boxes: Box[];
  links: Link[];
}

const MOST_LINES = 3;

function shorten(text: string, columns: number): string {
  return text.length <= columns ? text : `${text.slice(0, columns - 1)}…`;
}

/** Breaks after spaces and punctuation where it can. */
function wrap(text: string, columns: number): string[] {
  const lines: string[] = [];
  let rest = text.trim();
  while (rest.length > columns && lines.length < MOST_LINES - 1) {
    const head = rest.slice(0, columns);
    const natural = (/^.*[\s(/,]/.exec(head) ?? /^.*[._[]/.exec(head))?.[0].length ?? 0;
    const end = natural >= columns / 3 ? natural : columns;
    lines.push(rest.slice(0, end).trimEnd());
    rest = rest.slice(end).trimStart();
  }
  return [...lines, shorten(rest, columns)];
}

function nameOf(unit: Unit | undefined, end: 0 | -1): string {
  return unit?.kind === 'stretch'
    ? nameOf(unit.parts.at(end), end)
    : (unit?.name ?? unit?.members[0].label ?? '');
}

function labelsOf(unit: Unit, columns: number): string[] {
  const [first, last] = [nameOf(unit.parts[0], 0), nameOf(unit.parts.at(-1), -1)];
  const range = [shorten(first, columns), shorten(`… ${last}`, columns)];
  if (unit.kind === 'sources') {
    return unit.members.length <= MOST_LINES
      ? unit.members.map(({ label }) => shorten(label, columns))
      : range;
  }
  return unit.kind === 'stretch' ? range : wrap(nameOf(unit, 0), columns);
}

function captionOf({ kind, members }: Unit, words: Words): string {
  if (kind === 'node') {
    return members[0].caption;
  }
  const noun =
    kind === 'sources'
      ? words.sources
      : members.every((node) => node.kind === 'layer')
        ? words.layers
        : words.steps;
  return `⊞ ${fill(noun, members.length)}`;
}

function boxOf(unit: Unit, cutFindings: Set<string | null>, words: Words, columns: number): Box {
  const [first] = unit.members;
  const badge = unit.kind === 'node' || unit.kind === 'sources' ? first.badge : null;
  const unsaid = badge && !first.findings.some((finding) => cutFindings.has(finding));
  const lines: TextLine[] = [
    ...labelsOf(unit, columns).map((text) => ({ text, role: 'label' as const })),
    { text: captionOf(unit, words), role: 'caption' },
    { text: unsaid ? badge.text : '', role: 'badge' },
  ];
  return {
    id: unit.id,
    unit,
    lines: lines.filter(({ text }) => text),
    look: badge && badge.severity !== 'note' ? badge.severity : isLive(unit) ? 'live' : 'dead',
    nodes: unit.members.map(({ id }) => id),
  };
}

function linkOf(from: string, to: string, look: Link['look'], edges: FlowEdge[]): Link {
  return {
    from,
    to,
    look,
    edges,
    norm: Math.max(0, ...edges.map(({ norm }) => (typeof norm === 'number' ? norm : 0))),
  };
}

export function diagram(call: Call, units: Unit[], words: Words, columns: number): Diagram {
  const owners = new Map(units.flatMap((unit) => unit.members.map(({ id }) => [id, unit.id] as const)));
  const from = ({ start }: FlowEdge): string => owners.get(start) ?? '';
  const to = ({ end }: FlowEdge): string => owners.get(end) ?? '';
  // A box's own loop is told by its "×6".
  const visible = call.edges.filter((edge) => from(edge) && to(edge) && from(edge) !== to(edge));
  const cuts = visible.filter(({ state }) => state === 'cut');
  const cutFindings = new Set(cuts.map(({ finding }) => finding));
  const boxes = units.map((unit) => boxOf(unit, cutFindings, words, columns));
  const links: Link[] = [];
  const join = (edges: FlowEdge[], start: typeof from, end: typeof to, look?: Link['look']): void => {
    for (const same of groupBy(edges, (edge) => JSON.stringify([start(edge), end(edge)]))) {
      const [edge] = same as [FlowEdge];
      links.push(
        linkOf(
          start(edge),
          end(edge),
          look ?? (same.some(({ state }) => state === 'live') ? 'live' : 'dead'),
          same,
        ),
      );
    }
  };
  join(
    visible.filter(({ state }) => state !== 'cut'),
    from,
    to,
  );

  // A cut passes through a badge that names its cause, one for each box on the side that has fewer.
  for (const ofFinding of groupBy(cuts, ({ finding }) => finding ?? '')) {
    const side = new Set(ofFinding.map(from)).size <= new Set(ofFinding.map(to)).size ? from : to;
    for (const edges of groupBy(ofFinding, side)) {
      const [edge] = edges as [FlowEdge];
      const id = `cut:${edge.finding ?? ''}:${side(edge)}`;
      const look = edge.badge?.severity ?? 'error';
      const lines: TextLine[] = [{ text: edge.badge?.text ?? words.cut, role: 'badge' }];
      boxes.push({ id, lines, look, finding: edge.finding, nodes: edges.map(({ start }) => start) });
      join(edges, from, () => id, look);
      join(edges, () => id, to, look);
    }
  }
  return { boxes, links };
}
