// Writes each trial's params.json, result.json, progress.csv and error.txt, as Ray Tune's readers expect them.
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { flatten, toPlain } from '../plain.js';
import type { Logger, Trial } from '../types.js';
import { CsvFile } from './csv.js';
import { GrowingFile, trialLogger, type TrialLog } from './trial-logger.js';

export function fileLogger(): Logger {
  return trialLogger(async () => {
    const { stringify } = await import('csv-stringify/sync');
    return (trial) => resultFiles(trial, new CsvFile(join(trial.directory, 'progress.csv'), stringify));
  });
}

function resultFiles(trial: Trial, csv: CsvFile): TrialLog {
  const json = new GrowingFile(join(trial.directory, 'result.json'));
  let unwrittenLines = '';
  let written: Pick<Trial, 'config' | 'error'> | undefined;

  return {
    add(result) {
      const plain = toPlain(result);
      unwrittenLines += `${JSON.stringify(plain)}\n`;
      csv.add(flatten(plain));
    },
    write() {
      const { config, error, directory } = trial;
      json.append(unwrittenLines);
      unwrittenLines = '';
      csv.write();
      if (config !== written?.config) {
        writeFileSync(join(directory, 'params.json'), `${JSON.stringify(toPlain(config), null, 2)}\n`);
      }
      if (!written || error !== written.error) {
        const path = join(directory, 'error.txt');
        // Unlike `stack`, inspect shows the error's fields and its cause.
        if (error) writeFileSync(path, `${inspect(error, { depth: 4 })}\n`);
        else if (existsSync(path)) rmSync(path);
      }
      written = { config, error };
    },
  };
}
