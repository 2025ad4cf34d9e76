import { ILayoutRestorer, type JupyterFrontEnd, type JupyterFrontEndPlugin } from '@jupyterlab/application';
import { ICommandPalette } from '@jupyterlab/apputils';
import { INotebookTracker, type NotebookPanel } from '@jupyterlab/notebook';
import { LabIcon } from '@jupyterlab/ui-components';

import iconSource from '../../style/icon.svg';
import { NotebookChecks } from './checks';
import { ReportRenderer } from './renderer';
import { Sidebar, TITLE } from './sidebar';
import { SUMMARY_MIME } from './summary';
import { toggleCheck } from './toggle';

const SHOW = 'tapemagic:show-inspector';
const TOGGLE = 'tapemagic:toggle-check';
/** Ahead of the widget's and the HTML's renderers, between which ours chooses. */
const RENDERER_RANK = -20;

const icon = new LabIcon({ name: 'tapemagic:cassette', svgstr: iconSource });

function watchNotebooks(app: JupyterFrontEnd, tracker: INotebookTracker, sidebar: Sidebar): void {
  const watched = new WeakMap<NotebookPanel, NotebookChecks>();
  // As a widget extension, this runs before a notebook renders its saved outputs.
  app.docRegistry.addWidgetExtension('Notebook', {
    createNew: (panel: NotebookPanel) => {
      const checks = new NotebookChecks(panel);
      watched.set(panel, checks);
      // Safe, because it shows a widget only for a trusted output and leaves HTML to JupyterLab's sanitizer.
      const factory = {
        safe: true,
        mimeTypes: [SUMMARY_MIME],
        createRenderer: () => new ReportRenderer(checks),
      };
      panel.content.rendermime.addFactory(factory, RENDERER_RANK);
    },
  });
  tracker.currentChanged.connect((_, panel) => {
    sidebar.follow((panel && watched.get(panel)) ?? null);
  });
}

function addCommands(
  { commands, shell }: JupyterFrontEnd,
  tracker: INotebookTracker,
  sidebar: Sidebar,
): void {
  commands.addCommand(SHOW, {
    label: `Show ${TITLE}`,
    execute: () => {
      shell.activateById(sidebar.id);
    },
  });
  commands.addCommand(TOGGLE, {
    label: 'Add or Remove %%tapecheck',
    caption: 'Add or remove %%tapecheck',
    icon: ({ isPalette }) => (isPalette ? undefined : icon),
    isVisible: () => tracker.activeCell?.model.type === 'code',
    isEnabled: () => tracker.activeCell?.model.type === 'code' && !tracker.activeCell.readOnly,
    execute: () => {
      if (tracker.currentWidget && tracker.activeCell) {
        toggleCheck(tracker.currentWidget, tracker.activeCell.model);
      }
    },
  });
  tracker.activeCellChanged.connect(() => {
    commands.notifyCommandChanged(TOGGLE);
  });
}

const plugin: JupyterFrontEndPlugin<void> = {
  id: 'tapemagic:plugin',
  description: 'Shows where a TensorFlow gradient stops: a sidebar, and marks in the editor.',
  autoStart: true,
  requires: [INotebookTracker],
  optional: [ICommandPalette, ILayoutRestorer],
  activate(
    app,
    tracker: INotebookTracker,
    palette: ICommandPalette | null,
    restorer: ILayoutRestorer | null,
  ) {
    const sidebar = new Sidebar();
    sidebar.title.icon = icon;
    sidebar.title.caption = TITLE;
    app.shell.add(sidebar, 'right', { rank: 300 });
    restorer?.add(sidebar, sidebar.id);
    watchNotebooks(app, tracker, sidebar);
    addCommands(app, tracker, sidebar);
    for (const command of [SHOW, TOGGLE]) {
      palette?.addItem({ command, category: TITLE });
    }
  },
};

export default plugin;
