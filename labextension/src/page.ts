/** Starts the panel in a page that `report.save` wrote. */
import type { Content } from './content';
import { mount } from './panel/mount';
import type { Plotly } from './panel/plot';

const host = document.getElementById('report');
const json = document.getElementById('content')?.textContent;
if (host && json) {
  host.replaceChildren();
  const plotly = (window as unknown as { Plotly: Plotly }).Plotly;
  mount(host, Promise.resolve(plotly)).show(JSON.parse(json) as Content);
}
