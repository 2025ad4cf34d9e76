import { render } from 'preact';

import style from '../../style/panel.css';
import type { Content } from '../content';
import { Panel } from './panel';
import type { Plotly } from './plot';

let sheet: CSSStyleSheet | undefined;

export interface MountedPanel {
  show(content: Content): void;
  remove(): void;
}

export function mount(host: HTMLElement, plotly: Promise<Plotly>): MountedPanel {
  if (!sheet) {
    sheet = new CSSStyleSheet();
    sheet.replaceSync(style);
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  }
  return {
    show: (content) => {
      render(<Panel content={content} plotly={plotly} />, host);
    },
    remove: () => {
      render(null, host);
    },
  };
}
