// Logs each trial as a TensorBoard run: its numeric metrics as scalars and its config as hparams.
import { join } from 'node:path';
import { flatten, reportedLeaves, toPlain } from '../plain.js';
import type { Callback, Config, Trial } from '../types.js';
import type { EventWriter } from './tensorboard-format.js';
import { GrowingFile, trialLogger, type TrialLog } from './trial-logger.js';

/** Always the same, so that a resume replaces the file rather than adding one that repeats its steps. */
const FILE_NAME = 'events.out.tfevents.0.mobula';

/** A callback that writes an event file into each trial's directory, for `tensorboard --logdir`. */
export function tensorBoard(): Callback<unknown, unknown> {
  return trialLogger(async () => {
    const { EventWriter } = await import('./tensorboard-format.js');
    return (trial) => eventFile(trial, new EventWriter());
  }) as Callback<unknown, unknown>;
}

function eventFile(trial: Trial, events: EventWriter): TrialLog {
  const file = new GrowingFile(join(trial.directory, FILE_NAME));
  let hasBegun = false;
  let loggedStatus: Trial['status'] | undefined;

  function begin(timeS: number, config: Config): void {
    if (hasBegun) return;
    hasBegun = true;
    events.fileVersion(timeS);
    events.sessionStart(timeS, flatten(toPlain(config)));
  }

  return {
    add(result) {
      begin(result.timestamp - result.time_this_iter_s, result.config);
      const values: [string, number][] = [['time_this_iter_s', result.time_this_iter_s]];
      for (const [tag, value] of reportedLeaves(result))
        if (typeof value === 'number') values.push([tag, value]);
      events.scalars(result.timestamp, result.training_iteration, values);
    },
    write() {
      const nowS = Date.now() / 1000;
      begin(nowS, trial.config);
      if (trial.status !== loggedStatus && (trial.status === 'TERMINATED' || trial.status === 'ERROR')) {
        events.sessionEnd(nowS, trial.status === 'ERROR' ? 'failure' : 'success');
      }
      loggedStatus = trial.status;
      file.append(Buffer.concat(events.records));
      events.records = [];
    },
  };
}
