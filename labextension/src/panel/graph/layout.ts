import { type EdgeLabel, Graph, type GraphLabel, layout, type NodeLabel, type Point } from '@dagrejs/dagre';

import { MONO, SANS } from '../theme';
import type { Box, Diagram, Link, TextLine } from './diagram';
import { route } from './route';

export const LINE_HEIGHT = 14;
export const FONTS: Record<TextLine['role'], { family: string; size: number; weight: number }> = {
  label: { family: MONO, size: 11, weight: 400 },
  caption: { family: SANS, size: 10.5, weight: 400 },
  badge: { family: SANS, size: 11, weight: 700 },
};

/** `x` and `y` are its centre. */
export type PlacedBox = Box & Point & { width: number; height: number };

export interface Placed {
  boxes: PlacedBox[];
  links: (Link & { points: Point[] })[];
  width: number;
  height: number;
}

const ruler = document.createElement('canvas').getContext('2d');

function textWidth({ text, role }: TextLine): number {
  const { family, size, weight } = FONTS[role];
  if (!ruler) {
    return text.length * size;
  }
  ruler.font = `${weight} ${size}px ${family}`;
  return ruler.measureText(text).width;
}

function placeAligned({ boxes, links }: Diagram, downward: boolean, align: GraphLabel['align']): Placed {
  const graph = new Graph<GraphLabel, NodeLabel, EdgeLabel>();
  graph.setGraph({
    rankdir: downward ? 'TB' : 'LR',
    align,
    ranksep: downward ? 26 : 30,
    nodesep: downward ? 10 : 14,
    edgesep: 10,
    marginx: 8,
    marginy: 12,
  });
  for (const { id, lines, unit } of boxes) {
    graph.setNode(id, {
      width: Math.max(...lines.map(textWidth)) + 18,
      height: lines.length * LINE_HEIGHT + (unit ? 12 : 8),
    });
  }
  for (const { from, to } of links) {
    graph.setEdge(from, to, {});
  }
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  const placed = (id: string): Point & { width: number; height: number } => {
    const { x = 0, y = 0, width, height } = graph.node(id);
    return { x, y, width, height };
  };
  const all = boxes.map((box) => ({ ...box, ...placed(box.id) }));
  return {
    width,
    height,
    boxes: all,
    links: links.map((link) => {
      const via = graph.edge(link.from, link.to).points?.slice(1, -1) ?? [];
      return { ...link, points: route(placed(link.from), placed(link.to), via, all, downward) };
    }),
  };
}

/** Centred boxes look best, but where every layer has a source beside it they drift into a staircase. */
export function place(diagram: Diagram, downward: boolean): Placed {
  const breadth = ({ width, height }: Placed): number => (downward ? width : height);
  const centred = placeAligned(diagram, downward, undefined);
  if (breadth(centred) <= (downward ? 290 : 150)) {
    return centred;
  }
  return (['UL', 'UR'] as const)
    .map((align) => placeAligned(diagram, downward, align))
    .reduce((best, next) => (breadth(next) < breadth(best) ? next : best), centred);
}
