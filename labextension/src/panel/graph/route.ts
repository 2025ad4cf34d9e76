/** Routes links so that they change lane only in the gaps between ranks, and so never cross a box. */
import type { Point } from '@dagrejs/dagre';

type Rectangle = Point & { width: number; height: number };

/** A straight part of a link, measured along the flow, in one lane across it. */
interface Run {
  from: number;
  to: number;
  lane: number;
}

const CURVE_POINTS = 10;
/** Leaves a straight end for the arrowhead. */
const STUB = 7;

function transposed({ x, y }: Point): Point {
  return { x: y, y: x };
}

function laneChange(before: Run, after: Run): Point[] {
  return Array.from({ length: CURVE_POINTS + 1 }, (_, step) => {
    const share = step / CURVE_POINTS;
    return {
      x: before.to + (after.from - before.to) * share,
      y: before.lane + ((after.lane - before.lane) * (1 - Math.cos(Math.PI * share))) / 2,
    };
  });
}

function rightward(start: Rectangle, end: Rectangle, via: Point[], boxes: Rectangle[]): Point[] {
  const direction = Math.sign(end.x - start.x);
  const halfRank = (x: number): number =>
    direction * Math.max(0, ...boxes.filter((box) => Math.abs(box.x - x) < 1).map(({ width }) => width / 2));
  const port = ({ y, height }: Rectangle, towards: Point | undefined): number => {
    const reach = Math.max(0, height / 2 - 9);
    return y + Math.max(-reach, Math.min(reach, ((towards?.y ?? y) - y) / 2));
  };
  const first = {
    from: start.x + (direction * start.width) / 2,
    to: start.x + halfRank(start.x),
    lane: port(start, via[0]),
  };
  const last = {
    from: end.x - halfRank(end.x) - direction * STUB,
    to: end.x - (direction * end.width) / 2,
    lane: port(end, via.at(-1)),
  };
  const passing = via
    .filter(({ x }) => halfRank(x))
    .map(({ x, y }) => ({ from: x - halfRank(x), to: x + halfRank(x), lane: y }));
  const runs = [first, ...passing];
  return [
    { x: first.from, y: first.lane },
    ...runs.flatMap((run, index) => laneChange(run, runs[index + 1] ?? last)),
    { x: last.to, y: last.lane },
  ];
}

/** `via` holds dagre's points between the two boxes. */
export function route(
  start: Rectangle,
  end: Rectangle,
  via: Point[],
  boxes: Rectangle[],
  downward: boolean,
): Point[] {
  if (!downward) {
    return rightward(start, end, via, boxes);
  }
  const turned = ({ x, y, width, height }: Rectangle): Rectangle => ({
    x: y,
    y: x,
    width: height,
    height: width,
  });
  return rightward(turned(start), turned(end), via.map(transposed), boxes.map(turned)).map(transposed);
}
