// The two ends of an actor's life in its worker: making the instance, and disposing of it.
export type Instance = Record<PropertyKey, unknown>;

export async function construct(Class: unknown, args: unknown[]): Promise<{ instance: Instance }> {
  const instance = new (Class as new (...args: unknown[]) => Instance)(...args);
  if (typeof instance.setup === 'function') await instance.setup();
  // Boxed, as it may have a `then`.
  return { instance };
}

export async function disposeAndExit(instance: Instance | undefined): Promise<never> {
  const dispose = instance?.[Symbol.asyncDispose] ?? instance?.[Symbol.dispose];
  try {
    if (typeof dispose === 'function') await dispose.call(instance);
  } catch (error) {
    console.error('mobula: an actor threw while it was being disposed of:', error);
  }
  process.exit(0);
}
