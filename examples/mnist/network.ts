// A classifier with one hidden layer of ReLU units, trained by stochastic gradient descent.
import { CLASSES, PIXELS, type Digits } from './digits.js';

/** Plain data, so it serves as a checkpoint. Each matrix has a row for each input, and a last row of biases. */
export interface Weights {
  hidden: Float32Array;
  output: Float32Array;
}

export interface TrainingSettings {
  learningRate: number;
  /** The share of the hidden units that is left out for each digit. */
  dropout: number;
}

export function initialWeights(hiddenUnits: number, random: () => number): Weights {
  const matrix = (inputs: number, outputs: number) =>
    Float32Array.from({ length: (inputs + 1) * outputs }, () => (2 * random() - 1) * Math.sqrt(3 / inputs));
  return { hidden: matrix(PIXELS, hiddenUnits), output: matrix(hiddenUnits, CLASSES) };
}

/** A fully connected layer. Four in five pixels are blank and most units silent, so it skips inputs that are 0. */
class Layer {
  readonly inputs: Float32Array;
  /** After the forward pass the outputs; before `descend`, the loss's gradient for each of them. */
  readonly outputs: Float32Array;
  readonly #weights: Float32Array;

  constructor(weights: Float32Array, inputCount: number) {
    this.#weights = weights;
    this.inputs = new Float32Array(inputCount + 1).fill(1);
    this.outputs = new Float32Array(weights.length / this.inputs.length);
  }

  forward(): void {
    const { inputs, outputs } = this;
    const weights = this.#weights;
    const width = outputs.length;
    outputs.fill(0);
    for (let i = 0; i < inputs.length; i++) {
      const input = inputs[i];
      if (input !== 0)
        for (let j = 0, row = i * width; j < width; j++) outputs[j] += input * weights[row + j];
    }
  }

  gradientOfInput(i: number): number {
    const width = this.outputs.length;
    let sum = 0;
    for (let j = 0; j < width; j++) sum += this.outputs[j] * this.#weights[i * width + j];
    return sum;
  }

  descend(learningRate: number): void {
    const { inputs, outputs } = this;
    const weights = this.#weights;
    const width = outputs.length;
    for (let i = 0; i < inputs.length; i++) {
      const step = learningRate * inputs[i];
      if (step !== 0) for (let j = 0, row = i * width; j < width; j++) weights[row + j] -= step * outputs[j];
    }
  }
}

/** Trains the weights that it is given in place. */
export class Network {
  readonly #hidden: Layer;
  readonly #output: Layer;

  constructor(weights: Weights) {
    this.#hidden = new Layer(weights.hidden, PIXELS);
    this.#output = new Layer(weights.output, this.#hidden.outputs.length);
  }

  /** Learns from `count` digits drawn at random, and returns their mean cross-entropy. */
  train(
    digits: Digits,
    count: number,
    { learningRate, dropout }: TrainingSettings,
    random: () => number,
  ): number {
    const [hidden, output] = [this.#hidden, this.#output];
    const boost = 1 / (1 - dropout);
    const gain = () => (random() < dropout ? 0 : boost);
    let loss = 0;
    for (let n = 0; n < count; n++) {
      const index = Math.floor(random() * digits.labels.length);
      const probabilities = softmaxInPlace(this.#logits(digits, index, gain));
      loss -= Math.log(probabilities[digits.labels[index]] + 1e-12);
      probabilities[digits.labels[index]] -= 1;
      for (let j = 0; j < hidden.outputs.length; j++) {
        hidden.outputs[j] = output.inputs[j] > 0 ? boost * output.gradientOfInput(j) : 0;
      }
      output.descend(learningRate);
      hidden.descend(learningRate);
    }
    return loss / count;
  }

  accuracy(digits: Digits): number {
    let correct = 0;
    for (let index = 0; index < digits.labels.length; index++) {
      const logits = this.#logits(digits, index, keepEveryUnit);
      if (logits.indexOf(Math.max(...logits)) === digits.labels[index]) correct++;
    }
    return correct / digits.labels.length;
  }

  #logits({ images }: Digits, index: number, gain: () => number): Float32Array {
    const [hidden, output] = [this.#hidden, this.#output];
    for (let i = 0; i < PIXELS; i++) hidden.inputs[i] = images[index * PIXELS + i] / 255;
    hidden.forward();
    for (let j = 0; j < hidden.outputs.length; j++)
      output.inputs[j] = Math.max(0, hidden.outputs[j]) * gain();
    output.forward();
    return output.outputs;
  }
}

const keepEveryUnit = () => 1;

function softmaxInPlace(logits: Float32Array): Float32Array {
  const largest = Math.max(...logits);
  let sum = 0;
  for (let k = 0; k < logits.length; k++) sum += logits[k] = Math.exp(logits[k] - largest);
  for (let k = 0; k < logits.length; k++) logits[k] /= sum;
  return logits;
}
