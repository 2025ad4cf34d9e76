import type { Finding } from '../../content';
import { type Canvas, type Figure, plain } from '../plot';
import { axis, decades, fitted, isPositive, logAxis } from './axes';

const LABEL_WIDTH = 120;

export function chainFigure({ chain }: Finding, { palette, width }: Canvas): Figure {
  const range = decades(chain.map(({ norm }) => norm));
  const gaps = Math.max(1, Math.min(chain.length - 1, Math.floor(width / LABEL_WIDTH / 1.5) - 1));
  const ticks = Array.from({ length: gaps + 1 }, (_, tick) => Math.round((tick * (chain.length - 1)) / gaps));
  const labelWidth = Math.min(LABEL_WIDTH, width / 3);
  return {
    data: [
      {
        type: 'scatter',
        mode: 'lines+markers',
        // A norm that underflowed or overflowed sits on the edge of the plot, with a mark of its own.
        y: chain.map(({ norm }) => (typeof norm === 'number' ? norm || 10 ** range[0] : 10 ** range[1])),
        marker: {
          line: { width: 0 },
          size: chain.length > 40 ? 3 : 6,
          symbol: chain.map(({ norm }) => (isPositive(norm) ? 'circle' : 'x')),
        },
        line: { color: palette.warning, width: 2 },
        hovertext: chain.map(({ label, norm }) => `${plain(label)}: ${norm ?? ''}`),
        hoverinfo: 'text',
        cliponaxis: false,
      },
    ],
    layout: {
      width,
      height: 160,
      margin: { l: 46, r: labelWidth / 2, t: 8, b: 26 },
      xaxis: {
        ...axis(palette),
        showgrid: false,
        tickangle: 0,
        tickvals: ticks,
        ticktext: ticks.map((tick) => fitted(chain[tick]?.label ?? '', labelWidth)),
      },
      yaxis: logAxis(palette, range, 6),
    },
  };
}
