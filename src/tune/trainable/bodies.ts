// Runs each form of trainable, function, generator or class, as the body of a session.
import { Checkpoint } from './checkpoint.js';
import type { Context, TrainFunction, TrainInstance } from './context.js';
import type { Body, Session } from './session.js';

export type AnyFunction = TrainFunction<unknown, Context>;
export type AnyClass = new () => TrainInstance<unknown>;

export function functionBody(train: AnyFunction): Body {
  return async (session) => {
    await session.started();
    const returned = await train(session.spec.config, session.context);
    return isIterator(returned) ? reportEach(returned, session) : returned;
  };
}

function isIterator(value: unknown): value is AsyncIterator<unknown> {
  return typeof (value as Iterator<unknown> | undefined)?.next === 'function';
}

/** Unlike `for await`, this keeps what the generator returns. */
async function reportEach(results: AsyncIterator<unknown>, session: Session): Promise<unknown> {
  try {
    for (;;) {
      const { done, value } = await results.next();
      if (done) return value;
      await session.report(value, 'none');
    }
  } finally {
    await results.return?.();
  }
}

export function classBody(Trainable: AnyClass): Body {
  return async (session) => {
    const { spec, context } = session;
    const instance = new Trainable();
    await instance.setup?.(spec.config, context);
    try {
      if (spec.checkpoint?.kind === 'value') await instance.restore!(await context.checkpoint!.load());
      if (spec.checkpoint?.kind === 'directory')
        await instance.restore!(Checkpoint.fromDirectory(spec.checkpoint.path));
      await session.started();
      const save = instance.save?.bind(instance);
      for (;;) await session.report(await instance.step(), save ? 'on-demand' : 'none', save);
    } finally {
      await instance.cleanup?.();
    }
  };
}
