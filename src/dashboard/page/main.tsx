// The dashboard's page.
import { render } from 'preact';
import { useState } from 'preact/hooks';
import 'uplot/dist/uPlot.min.css';
import { show } from '../../common/printable.js';
import type { State } from '../api.js';
import { Experiment } from './experiment.js';
import { History } from './history.js';
import { Choice, Status } from './parts.js';
import { RuntimeFigures, RuntimeTables } from './runtime.js';
import { usePolled } from './server.js';
import './style.css';

function Experiments({ names }: { names: string[] }) {
  const [chosen, choose] = useState<number>();
  const at = chosen ?? names.length - 1;
  const title = (
    <h2>
      {names.length > 1 ? (
        <Choice label="Experiment" options={names} chosen={names[at]} onChoose={choose} />
      ) : (
        show(names[at], 80)
      )}
    </h2>
  );
  return <Experiment key={at} experiment={at} title={title} />;
}

function Page() {
  const { value: state, error } = usePolled<State>('api/state');
  const runtime = state?.runtime;
  const notice = error ?? (runtime?.hasEnded ? undefined : state?.problem);
  return (
    <main>
      <header class="top">
        <img src="icon.svg" alt="" width="24" height="24" />
        <h1>mobula</h1>
        {runtime && <code>{show(runtime.title, 120)}</code>}
        {runtime && !error && <Status word={runtime.hasEnded ? 'ended' : 'live'} />}
      </header>
      {notice && (
        <p class="notice" role="status">
          {notice}
        </p>
      )}
      {runtime && <RuntimeFigures {...runtime} />}
      {runtime && <History samples={runtime.samples} />}
      {state && state.experiments.length > 0 && <Experiments names={state.experiments} />}
      {runtime && <RuntimeTables {...runtime} />}
    </main>
  );
}

render(<Page />, document.body);
