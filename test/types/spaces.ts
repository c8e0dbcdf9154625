// Compiled, never run: each line either must compile or must not.
import {
  choice,
  type ConfigOf,
  grid,
  logUniform,
  randInt,
  sampleFrom,
  type SpaceFor,
  uniform,
} from 'mobula/tune';
import type { Same } from './exact.js';

declare function assertSame<A, B>(proof: Same<A, B>): void;
declare function run<Config>(train: (config: Config) => void, space: SpaceFor<NoInfer<Config>>): void;

declare class Ref<T> {
  private readonly value: T;
  release(): void;
}
declare const data: Ref<Float32Array>;

export const space = {
  lr: logUniform(1e-4, 1),
  layers: [randInt(1, 9), 4],
  optimizer: choice([{ kind: 'sgd', momentum: uniform(0, 1) }, { kind: 'adam' }]),
  shape: grid([[1, 2], [3]]),
  label: sampleFrom(() => choice(['a', 'b'])),
  data,
  either: choice([data, new Uint8Array(1)]),
};

assertSame<
  ConfigOf<typeof space>,
  {
    lr: number;
    layers: number[];
    optimizer: { kind: 'sgd'; momentum: number } | { kind: 'adam' };
    shape: [1, 2] | [3];
    label: 'a' | 'b';
    data: Ref<Float32Array>;
    either: Ref<Float32Array> | Uint8Array<ArrayBuffer>;
  }
>(true);
run((config: ConfigOf<typeof space>) => config, space);

interface Config {
  lr: number;
  activation: 'relu' | 'tanh';
  model: { sizes: number[]; bias?: boolean };
  data: Ref<Float32Array>;
}
declare function train(config: Config): void;
const good = {
  lr: uniform(0, 1),
  activation: choice(['relu', 'tanh']),
  model: { sizes: [randInt(1, 9)] },
  data,
};

run(train, good);
run(train, choice([good, { ...good, activation: 'relu' }]));
run(train, { ...good, model: { sizes: grid([[8], [8, randInt(1, 9)]]), bias: grid([true, false]) } });
run(train, { ...good, lr: sampleFrom((config) => 1 / config.model.sizes.length) });
run(train, { ...good, lr: sampleFrom((config: { activation: string }) => config.activation.length) });
run(train, { ...good, model: { sizes: sampleFrom(({ lr }) => [Math.ceil(lr)]) } });
const declaredApart = { ...good, lr: sampleFrom((config) => Number(config.activation === 'relu')) };
run(train, declaredApart);

// @ts-expect-error a key is missing
run(train, { lr: 1, activation: 'relu', data });
// @ts-expect-error a key is misspelt
run(train, { ...good, model: { sizes: [1], bais: true } });
// @ts-expect-error a key is not in the config
run(train, { ...good, momentum: uniform(0, 1) });
// @ts-expect-error an option is not allowed
run(train, { ...good, activation: choice(['relu', 'gelu']) });
// @ts-expect-error a number is no string
run(train, { ...good, activation: uniform(0, 1) });
// @ts-expect-error an element has the wrong type
run(train, { ...good, model: { sizes: [grid(['8'])] } });
// @ts-expect-error the config holds a ref, not its value
run(train, { ...good, data: new Float32Array(1) });
// @ts-expect-error sampleFrom reads a key that is not there
run(train, { ...good, lr: sampleFrom((config) => config.rate) });
// @ts-expect-error sampleFrom expects a key that is not there
run(train, { ...good, lr: sampleFrom((config: { rate: number }) => config.rate) });
// @ts-expect-error an instance is of another class
run((config: { weights: Float32Array }) => config, { weights: new Uint8Array(1) });
// @ts-expect-error a number is no object
run((config: { model: { bias?: boolean } }) => config, { model: uniform(0, 1) });
