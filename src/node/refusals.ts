// The errors that a node words in the same way whether or not it is part of a cluster.
import { ActorDiedError, InsufficientResourcesError, InvalidArgumentError } from '../common/errors.js';
import type { ActorSpec } from '../protocol/specs.js';

export function actorLabel({ definition, name }: ActorSpec): string {
  return `actor ${definition.name}${name === undefined ? '' : ` ${JSON.stringify(name)}`}`;
}

export function diedOf(spec: ActorSpec, cause: unknown, verb = 'died'): ActorDiedError {
  const reason = (cause as Error | undefined)?.message ?? cause;
  return new ActorDiedError(`The ${actorLabel(spec)} ${verb}: ${reason}`, { cause });
}

export function killedError(spec: ActorSpec): ActorDiedError {
  const cause = new Error('kill() was called.');
  return new ActorDiedError(`The ${actorLabel(spec)} was ended by kill().`, { cause });
}

export function nameTakenError(spec: ActorSpec): ActorDiedError {
  const message = `The name ${JSON.stringify(spec.name)} is taken. Use getActor(), or kill that actor first.`;
  return diedOf(spec, new InvalidArgumentError(message));
}

export function noSuchNodeError(nodeId: string): InsufficientResourcesError {
  return new InsufficientResourcesError(
    `Insufficient cluster resources: there is no node ${JSON.stringify(nodeId)}. nodes() lists them.`,
  );
}
