// The cart and pole of Barto, Sutton and Anderson (1983), with the limits of the usual CartPole-v0 task.

const GRAVITY = 9.8;
const CART_MASS_KG = 1;
const POLE_MASS_KG = 0.1;
const POLE_HALF_LENGTH_M = 0.5;
const PUSH_N = 10;
const TIME_STEP_S = 0.02;
const MAX_POSITION_M = 2.4;
const MAX_ANGLE_RAD = (12 * Math.PI) / 180;
const MAX_STEPS = 200;

export type Observation = [position: number, velocity: number, angle: number, angularVelocity: number];
export const OBSERVATION_SIZE = 4;

/** One episode. Each step earns 1, so the return is the number of steps. */
export class CartPole {
  observation: Observation;
  steps = 0;

  constructor(random: () => number) {
    const nearZero = () => 0.1 * random() - 0.05;
    this.observation = [nearZero(), nearZero(), nearZero(), nearZero()];
  }

  get isOver(): boolean {
    const [position, , angle] = this.observation;
    return this.steps >= MAX_STEPS || Math.abs(position) > MAX_POSITION_M || Math.abs(angle) > MAX_ANGLE_RAD;
  }

  step(pushesRight: boolean): void {
    const [position, velocity, angle, angularVelocity] = this.observation;
    const [sin, cos] = [Math.sin(angle), Math.cos(angle)];
    const massKg = CART_MASS_KG + POLE_MASS_KG;
    const poleMoment = POLE_MASS_KG * POLE_HALF_LENGTH_M;
    const drive = ((pushesRight ? PUSH_N : -PUSH_N) + poleMoment * angularVelocity ** 2 * sin) / massKg;
    const angularAcceleration =
      (GRAVITY * sin - cos * drive) / (POLE_HALF_LENGTH_M * (4 / 3 - (POLE_MASS_KG * cos ** 2) / massKg));
    const acceleration = drive - (poleMoment * angularAcceleration * cos) / massKg;

    this.observation = [
      position + TIME_STEP_S * velocity,
      velocity + TIME_STEP_S * acceleration,
      angle + TIME_STEP_S * angularVelocity,
      angularVelocity + TIME_STEP_S * angularAcceleration,
    ];
    this.steps++;
  }
}
