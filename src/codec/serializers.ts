// The classes that users have registered, by prototype for the sender and by name for the receiver.

import { InvalidArgumentError } from '../common/errors.js';

export interface Serializer<T, State> {
  /** Returns the data that stands for an instance: any value that can itself be serialized. */
  encode(value: T): State;
  decode(state: State): T;
  /** What sender and receiver know the class by. The default is the class's own name. */
  name?: string;
}

export interface Registration {
  name: string;
  prototype: object;
  serializer: Serializer<unknown, unknown>;
}

export const registeredByPrototype = new Map<object, Registration>();
export const registeredByName = new Map<string, Registration>();

/** Lets instances of a class travel as themselves. Call it in every process that sends or receives them. */
export function registerSerializer<T, State>(
  type: abstract new (...args: never[]) => T,
  serializer: Serializer<T, State>,
): void {
  const prototype: object | undefined = typeof type === 'function' ? type.prototype : undefined;
  if (!prototype || prototype === Object.prototype || prototype === Array.prototype) {
    throw new InvalidArgumentError('registerSerializer needs a class, other than Object and Array.');
  }
  if (typeof serializer?.encode !== 'function' || typeof serializer.decode !== 'function') {
    throw new InvalidArgumentError('registerSerializer needs an encode function and a decode function.');
  }
  const name = serializer.name ?? type.name;
  if (typeof name !== 'string' || name === '') {
    throw new InvalidArgumentError('registerSerializer needs a name for this class. Pass { name }.');
  }
  if ((registeredByName.get(name)?.prototype ?? prototype) !== prototype) {
    throw new InvalidArgumentError(
      `Another class is already registered as "${name}". Pass registerSerializer a different { name }.`,
    );
  }
  const registration = { name, prototype, serializer };
  registeredByPrototype.set(prototype, registration);
  registeredByName.set(name, registration);
}
