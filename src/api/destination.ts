// Where a remote function's calls go. That is costly to work out, so variants with other call options share it.
import type { Callee } from '../protocol/specs.js';
import type { Handle } from '../store/handles.js';
import type { CallOptions } from './call-options.js';
import type { Scope, Session } from './session.js';

export interface Target {
  queue: Handle;
  callee: Callee;
  /** How many calls can run at once. */
  slots: number;
  /** For the options that a call leaves out. */
  defaults: CallOptions;
}

export interface NamedTarget extends Target {
  /** The callee's name in the store. */
  name: number;
}

export class Destination {
  readonly #find: (session: Session) => Target;
  #scope: Scope | undefined;
  #target!: NamedTarget;

  constructor(find: (session: Session) => Target) {
    this.#find = find;
  }

  /** The same object for as long as the session's scope is. */
  in(session: Session): NamedTarget {
    if (this.#scope !== session.scope) {
      const target = this.#find(session);
      this.#target = { ...target, name: session.store.name(JSON.stringify(target.callee)) };
      this.#scope = session.scope;
    }
    return this.#target;
  }
}
