// Lets a command that runs until it is told to stop finish its work first.

/** Aborts at the first Ctrl-C or SIGTERM. A second one ends the process. */
export function untilInterrupted(): AbortSignal {
  const controller = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => controller.abort());
  return controller.signal;
}
