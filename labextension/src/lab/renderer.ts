import type { IRenderMime } from '@jupyterlab/rendermime';
import { Poll } from '@lumino/polling';
import { Panel } from '@lumino/widgets';

import { onJump, requestJump } from '../jump';
import type { NotebookChecks } from './checks';
import { summaryOf } from './summary';

const WIDGET_MIME = 'application/vnd.jupyter.widget-view+json';

/** Shows the live panel while the kernel has it, and the saved HTML otherwise: never "model not found". */
export class ReportRenderer extends Panel implements IRenderMime.IRenderer {
  private output: IRenderMime.IMimeModel | null = null;
  /** The id of the live widget, or the output whose HTML is shown. */
  private shown: string | IRenderMime.IMimeModel | null = null;
  // No signal tells when a comm opens or closes. This only looks at the browser's own list of them.
  private readonly poll = new Poll({
    factory: () => this.refresh(),
    frequency: { interval: 400, backoff: false },
  });

  constructor(private readonly checks: NotebookChecks) {
    super();
    this.addClass('tm-output');
    onJump(this.node, (line) => void checks.jump(line));
  }

  renderModel(output: IRenderMime.IMimeModel): Promise<void> {
    this.output = output;
    return this.refresh();
  }

  override dispose(): void {
    this.poll.dispose();
    super.dispose();
  }

  private liveId(output: IRenderMime.IMimeModel): string | null {
    const { sessionContext, content } = this.checks.panel;
    const id = (output.data[WIDGET_MIME] as { model_id?: string } | undefined)?.model_id;
    const live =
      id &&
      output.trusted &&
      content.rendermime.getFactory(WIDGET_MIME) &&
      sessionContext.session?.kernel?.hasComm(id);
    return live ? id : null;
  }

  private async refresh(): Promise<void> {
    const { output } = this;
    const liveId = output && this.liveId(output);
    if (!output || this.shown === (liveId ?? output)) {
      return;
    }
    this.shown = liveId ?? output;
    const { rendermime } = this.checks.panel.content;
    const renderer = rendermime.createRenderer(liveId ? WIDGET_MIME : 'text/html');
    this.widgets[0]?.dispose();
    this.addWidget(renderer);
    if (liveId) {
      // A copy, because ipywidgets erases the id in its model when a view closes, and other views need it.
      const data = { [WIDGET_MIME]: { model_id: liveId } };
      await renderer.renderModel(rendermime.createModel({ data, trusted: true }));
    } else {
      await renderer.renderModel(output);
      this.linkPlaces(output);
    }
  }

  private linkPlaces(output: IRenderMime.IMimeModel): void {
    this.node.querySelectorAll<HTMLElement>('.tapemagic-place').forEach((place, index) => {
      const jump = (): void => {
        requestJump(place, summaryOf(output)?.findings[index]?.line ?? null);
      };
      place.tabIndex = 0;
      place.setAttribute('role', 'link');
      place.addEventListener('click', jump);
      place.addEventListener('keydown', (event) => {
        if (event.key === 'Enter') {
          event.preventDefault();
          jump();
        }
      });
    });
  }
}
