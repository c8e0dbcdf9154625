// The one form of every error about a definition: which it is, where it is, what is wrong and what to do.
import { DefinitionError } from '../common/errors.js';

export const MOVE_IT =
  'Define it at the top level of a module that has no side effects, import it from there, and pass what varies as arguments.';

export function inTestFile(path: string): string {
  return `is made by the test file ${path}, which a worker cannot import without running its tests. ${MOVE_IT}`;
}

export function definitionError(
  { name, site }: { name: string; site: string },
  problemAndRemedy: string,
  options?: ErrorOptions,
): DefinitionError {
  return new DefinitionError(`The definition of '${name}' at ${site} ${problemAndRemedy}`, options);
}
