// Reads the values of arguments and options as people type them.
import { InvalidArgumentError as BadValue } from 'commander';

export const wholeNumber =
  (least: number, most: number) =>
  (text: string): number => {
    const number = /^\s*\d+\s*$/.test(text) ? Number(text) : NaN;
    if (number >= least && number <= most) return number;
    throw new BadValue(`Give a whole number from ${least} to ${most}.`);
  };

/** In any letter case, and in the singular too. */
export const oneOf =
  (choices: string[]) =>
  (text: string): string => {
    const word = text.trim().toLowerCase();
    const choice = choices.find((each) => each === word || each === `${word}s`);
    if (choice) return choice;
    throw new BadValue(`Choose from ${choices.join(', ')}.`);
  };

export const decimal = (text: string): number => {
  if (/^\s*\d*\.?\d+\s*$/.test(text)) return Number(text);
  throw new BadValue('Give a number, such as 4 or 0.5.');
};

/** Adds `licence=2,disk=1`, or the same as JSON, to those of an earlier flag. */
export const amounts = (text: string, earlier: object = {}): object => {
  const pairs = text
    .replace(/[{}"]/g, '')
    .split(',')
    .map((pair) => pair.split(/[=:]/));
  if (pairs.some((pair) => pair.length !== 2))
    throw new BadValue('Give names and amounts, such as licence=2,disk=1.');
  return { ...earlier, ...Object.fromEntries(pairs.map(([name, amount]) => [name.trim(), decimal(amount)])) };
};
