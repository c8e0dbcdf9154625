// Remembers how to make again the results that lie on other nodes. It holds nothing in the store: a small argument is
// copied, and a large one is used if it still exists, or made again in its turn.
import { KB, MB } from '../common/sizes.js';
import { HandleKind, Holding } from '../store/handles.js';
import { Charge, HoldKind, Outcome, Phase, Role, type Id } from '../store/native.js';
import type { Cluster } from './cluster.js';
import type { Call } from './forwarder.js';

interface Recipe {
  /** The spec of its queue. */
  text: string;
  call: Call;
  ingredients: Ingredient[];
  /** With all that it refers to. */
  weightBytes: number;
}

interface Ingredient {
  id: Id;
  isAwaited: boolean;
  recipe?: Recipe;
  copy?: { bytes: Uint8Array; streamBytes: number; contents: Ingredient[] };
}

const BUDGET_BYTES = 64 * MB;
/** Also bounds the length of a chain of recipes. */
const RECIPE_BYTES = 256 * KB;
const OVERHEAD_BYTES = 512;

export class Lineage {
  readonly #cluster: Cluster;
  /** Oldest first. */
  readonly #recipes = new Map<Id, Recipe>();
  #weightBytes = 0;

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /** While the call is pending, and so still has its arguments. */
  record(call: Call, text: string): void {
    const { native } = this.#cluster;
    const recipe: Recipe = { text, call, ingredients: [], weightBytes: OVERHEAD_BYTES };
    recipe.ingredients = native.mentions(call.id, true).map((id) => this.#describe(id, recipe));
    this.#recipes.set(call.id, recipe);
    this.#weightBytes += recipe.weightBytes;
    for (const id of this.#recipes.keys()) {
      if (this.#weightBytes <= BUDGET_BYTES) break;
      this.forget(id);
    }
  }

  forget(id: Id): void {
    this.#weightBytes -= this.#recipes.get(id)?.weightBytes ?? 0;
    this.#recipes.delete(id);
  }

  /** A new call that has the same result. Rejects with the reason why there is none. */
  async rebuild(id: Id): Promise<Holding> {
    const { native, store } = this.#cluster;
    const recipe = this.#recipes.get(id);
    if (!recipe) {
      throw new Error(
        'It cannot be made again: only recent results of tasks with a maxRetries above 0 can, unless they hold refs.',
      );
    }
    const holding = this.#submit(recipe);
    try {
      await this.#cluster.settled(holding.id);
      if (native.phase(holding.id) === Phase.Error) store.reader.read(holding.id, undefined);
      if (native.phase(holding.id) === Phase.Error || native.mentions(holding.id, false).length > 0) {
        throw new Error('Its task gave another kind of result when it ran again.');
      }
      return holding;
    } catch (error) {
      holding.release();
      throw error;
    }
  }

  #describe(id: Id, whole: Recipe): Ingredient {
    const { native, parcels } = this.#cluster;
    whole.weightBytes += OVERHEAD_BYTES;
    const roomBytes = RECIPE_BYTES - whole.weightBytes;
    const isAwaited = this.#cluster.isSettledObject(id);
    const recipe = this.#recipes.get(id);
    if (recipe && recipe.weightBytes <= roomBytes) {
      whole.weightBytes += recipe.weightBytes;
      return { id, isAwaited, recipe };
    }
    if (!isAwaited || native.phase(id) !== Phase.Value) return { id, isAwaited };
    const { bytes, streamBytes } = parcels.read(id, roomBytes);
    if (!bytes) return { id, isAwaited };
    whole.weightBytes += bytes.length;
    const contents = native.mentions(id, false).map((content) => this.#describe(content, whole));
    return { id, isAwaited, copy: { bytes, streamBytes, contents } };
  }

  #submit({ text, call, ingredients }: Recipe, made = new Map<Id, Holding>(), isOutermost = true): Holding {
    const { native, store } = this.#cluster;
    const queue = store.queue(text, HandleKind.Queue, false);
    try {
      const mentioned = ingredients.map((each) => this.#obtain(each, made) * (each.isAwaited ? -1 : 1));
      if (call.bytes) store.writer.stage(call.bytes);
      const { name, flags, timeoutMs } = call;
      const id = native.submit(queue.id, name, 0, call.bytes?.length ?? 0, flags, timeoutMs, 0, 0, mentioned);
      native.silence(id);
      return new Holding(store, id, HandleKind.Ref, 0);
    } finally {
      queue.release();
      if (isOutermost) for (const holding of made.values()) holding.release();
    }
  }

  #obtain(ingredient: Ingredient, made: Map<Id, Holding>): Id {
    if (!made.has(ingredient.id)) made.set(ingredient.id, this.#make(ingredient, made));
    return made.get(ingredient.id)!.id;
  }

  #make({ id, recipe, copy }: Ingredient, made: Map<Id, Holding>): Holding {
    const { native, store } = this.#cluster;
    const hold = native.hold(id, HoldKind.Handle);
    if (hold !== 0) return new Holding(store, id, HandleKind.Ref, hold);
    if (recipe) return this.#submit(recipe, made, false);
    if (!copy) throw new Error('It cannot be made again, because an argument of its task has been freed.');
    const contents = copy.contents.map((content) => this.#obtain(content, made));
    const fresh = native.create(Role.Arguments, 0);
    native.allocate(fresh, copy.bytes.length, copy.streamBytes, Charge.Overdraft);
    native.write(fresh, 0, copy.bytes);
    native.publish(fresh, Outcome.Value, contents);
    return new Holding(store, fresh, HandleKind.Ref, 0);
  }
}
