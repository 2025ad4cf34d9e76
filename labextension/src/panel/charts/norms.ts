import type { Data } from 'plotly.js';

import type { Source, Status } from '../../content';
import { type Canvas, type Figure, plain } from '../plot';
import type { Highlight } from '../selection';
import type { Palette } from '../theme';
import { axis, decades, distinctive, fitted, isPositive, logAxis, nameAxis } from './axes';

const NAMED_ROWS = 24;
const ROW = 20;
const SYMBOLS: Partial<Record<Status, string>> = {
  none: 'x',
  zero: 'circle-open',
  'non-finite': 'triangle-up',
  unmeasured: 'square-open',
};

function colour({ tone }: Source, palette: Palette): string {
  return tone === 'unknown' || tone === 'running' ? palette.muted : palette[tone];
}

function hover({ name, gradient }: Source): string {
  return `${plain(name)}<br>${isPositive(gradient.norm) ? gradient.norm : plain(gradient.statusText)}`;
}

function bars(sources: Source[], lit: Highlight | null, palette: Palette): Data {
  return {
    type: 'bar',
    marker: {
      color: sources.map((source) => colour(source, palette)),
      opacity: sources.map(({ name }) => (!lit || lit.variables.has(name) ? 0.9 : 0.25)),
    },
    customdata: sources.map(({ name }) => name),
    hovertext: sources.map(hover),
    hoverinfo: 'text',
  };
}

function heights(sources: Source[]): (number | null)[] {
  return sources.map(({ gradient }) => (isPositive(gradient.norm) ? gradient.norm : null));
}

/** A named row each. What has no bar is written in its place. */
function rows(sources: Source[], lit: Highlight | null, { palette, width }: Canvas): Figure {
  const norms = heights(sources);
  const range = decades(norms);
  const names = nameAxis(
    sources.map(({ name }) => name),
    palette,
    width,
    NAMED_ROWS,
  );
  const y = [...sources.keys()];
  const anyBar = norms.some(isPositive);
  const values: Data = {
    type: 'scatter',
    mode: 'text',
    x: norms.map((norm) => norm ?? 10 ** range[0]),
    y,
    text: sources.map(
      ({ gradient }) => ` ${plain(isPositive(gradient.norm) ? gradient.normText : gradient.statusText)}`,
    ),
    textposition: 'middle right',
    textfont: { color: sources.map((source, row) => (norms[row] ? palette.muted : colour(source, palette))) },
    cliponaxis: false,
    hoverinfo: 'skip',
  };
  return {
    data: [{ ...bars(sources, lit, palette), orientation: 'h', x: norms, y, width: 0.62 } as Data, values],
    layout: {
      width,
      height: sources.length * ROW + (anyBar ? 26 : 4),
      margin: { l: names.margin, r: 52, t: 2, b: anyBar ? 24 : 2 },
      xaxis: { ...logAxis(palette, range, (width - names.margin - 52) / 48), visible: anyBar },
      yaxis: { ...names.axis, showline: true },
    },
  };
}

/** A thin column each, in the table's order. What has no bar gets a mark in a band below. */
function profile(sources: Source[], lit: Highlight | null, { palette, width }: Canvas): Figure {
  const norms = heights(sources);
  const barless = [...sources.entries()].filter(([column]) => !norms[column]);
  const bands = [...new Set(barless.map(([, { gradient }]) => gradient.statusText))];
  const marks: Data = {
    type: 'scatter',
    mode: 'markers',
    yaxis: 'y2',
    x: barless.map(([column]) => column),
    y: barless.map(([, { gradient }]) => bands.indexOf(gradient.statusText)),
    marker: {
      size: 6,
      symbol: barless.map(([, { gradient }]) => SYMBOLS[gradient.status] ?? 'circle-open'),
      color: barless.map(([, source]) => colour(source, palette)),
    },
    customdata: barless.map(([, { name }]) => name),
    hovertext: barless.map(([, source]) => hover(source)),
    hoverinfo: 'text',
  };
  const left = bands.length ? Math.max(...bands.map(({ length }) => length)) * 6.5 + 14 : 44;
  const bandShare = bands.length * 0.1;
  const names = distinctive(sources.map(({ name }) => name));
  const end = (name: string | undefined, x: number): object => ({
    text: fitted(name ?? '', (width - left) / 2),
    x,
    y: 0,
    xref: 'paper',
    yref: 'paper',
    xanchor: x ? 'right' : 'left',
    yanchor: 'top',
    showarrow: false,
  });
  return {
    data: [{ ...bars(sources, lit, palette), x: [...sources.keys()], y: norms } as Data, marks],
    layout: {
      width,
      height: 260,
      margin: { l: left, r: 4, t: 8, b: 22 },
      bargap: sources.length > width / 5 ? 0 : 0.2,
      xaxis: { ...axis(palette), visible: false, range: [-1, sources.length] },
      yaxis: { ...logAxis(palette, decades(norms), 7), domain: [bandShare && bandShare + 0.03, 1] },
      yaxis2: {
        ...axis(palette),
        visible: bands.length > 0,
        domain: [0, bandShare || 0.01],
        range: [-0.5, bands.length - 0.5],
        tickvals: [...bands.keys()],
        ticktext: bands.map(plain),
      },
      annotations: [end(names[0], 0), end(names.at(-1), 1)],
    },
  };
}

export function normsFigure(sources: Source[], lit: Highlight | null, canvas: Canvas): Figure {
  return (sources.length <= NAMED_ROWS ? rows : profile)(sources, lit, canvas);
}
