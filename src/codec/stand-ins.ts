// An error must arrive, and passes through processes that have not registered the classes in it, such as the node.
// There an instance becomes a stand-in, which encodes as that instance again.
import { registeredByPrototype, type Registration } from './serializers.js';

const standIns = new Map<string, Registration>();

export function standInFor(name: string, isError: boolean): Registration {
  const known = standIns.get(`${isError} ${name}`);
  if (known) return known;
  const states = new WeakMap<object, unknown>();
  const Registered = isError ? class extends Error {} : class {};
  // Of an error of a subclass, every field is sent.
  const Made = isError ? class extends Registered {} : Registered;
  Object.defineProperty(Made, 'name', { value: name });
  const encode = (standIn: object): unknown => states.get(standIn);
  const decode = (state: unknown): object => {
    const standIn = new Made();
    states.set(standIn, state);
    return standIn;
  };
  const registration = { name, prototype: Registered.prototype, serializer: { encode, decode } };
  registeredByPrototype.set(registration.prototype, registration);
  standIns.set(`${isError} ${name}`, registration);
  return registration;
}
