// Gets trials their crews. Starting a process costs more than many a trial, so one that has finished is handed on.
import { clusterResources } from 'mobula';
import type { Layout } from '../resources.js';
import type { Recipe } from '../trainable/trainable.js';
import { Crew } from './crew.js';

/** How long a crew that no trial wants keeps its resources, when no other trial waits for any. */
const LINGER_MS = 500;
const SURVEY_INTERVAL_MS = 250;
/** CPUs are counted in whole numbers, as the runtime counts them. */
const UNITS_PER_CPU = 10_000;

export interface Applicant {
  onCrew(crew: Crew): void;
  onNoCrew(error: unknown): void;
}

/** The crews of one layout. One that is on its way is promised to no one: the first that is free serves. */
interface Stock {
  layout: Layout;
  applicants: Set<Applicant>;
  coming: Set<Crew>;
  idle: Crew[];
}

const unitsOf = (cpus = 0): number => Math.round(cpus * UNITS_PER_CPU);
const cpuUnitsOf = ({ bundles }: Layout): number => bundles.reduce((sum, { cpus }) => sum + unitsOf(cpus), 0);

export class CrewPool {
  readonly #recipe: Recipe;
  readonly #stocks = new Map<string, Stock>();
  readonly #dismissals = new Set<Promise<unknown>>();
  #clusterCpuUnits = 0;
  #heldCpuUnits = 0;
  #nextSurveyMs = 0;

  constructor(recipe: Recipe) {
    this.#recipe = recipe;
  }

  /** Learns how large the cluster is now. It comes before the first application. */
  async survey(): Promise<void> {
    this.#nextSurveyMs = performance.now() + SURVEY_INTERVAL_MS;
    this.#clusterCpuUnits = unitsOf((await clusterResources()).cpus);
    this.#restock();
  }

  /** Returns a function that withdraws the application. */
  apply(layout: Layout, applicant: Applicant): () => void {
    const { applicants, idle } = this.#stockOf(layout);
    if (idle.length > 0) applicant.onCrew(idle.pop()!);
    else applicants.add(applicant);
    this.#restock();
    return () => applicants.delete(applicant);
  }

  offer(crew: Crew): void {
    const { applicants, idle } = this.#stockOf(crew.layout);
    const applicant = takeFirst(applicants);
    if (applicant) return applicant.onCrew(crew);
    crew.idleSinceMs = performance.now();
    idle.push(crew);
  }

  dismiss(crew: Crew): Promise<unknown> {
    if (crew.isDismissed) return crew.dismiss();
    const dismissal = crew.dismiss().then(() => {
      this.#dismissals.delete(dismissal);
      this.#heldCpuUnits -= cpuUnitsOf(crew.layout);
      this.#restock();
    });
    this.#dismissals.add(dismissal);
    return dismissal;
  }

  /** Gives back the resources that no trial has asked for. Call it when every trial that could ask has. */
  trim(): void {
    const nowMs = performance.now();
    let isContended = false;
    for (const { applicants } of this.#stocks.values()) isContended ||= applicants.size > 0;
    // If the runtime has ended, the trials will say so.
    if (isContended && nowMs > this.#nextSurveyMs) this.survey().catch(() => {});
    for (const [key, stock] of this.#stocks) {
      const { applicants, coming, idle } = stock;
      while (idle.length > 0 && (isContended || idle[0].idleSinceMs < nowMs - LINGER_MS))
        void this.dismiss(idle.shift()!);
      if (coming.size > applicants.size) this.#cancel(stock, [...coming].slice(applicants.size));
      if (applicants.size + coming.size + idle.length === 0) this.#stocks.delete(key);
    }
  }

  async close(): Promise<void> {
    for (const stock of this.#stocks.values()) this.#cancel(stock, [...stock.coming, ...stock.idle]);
    this.#stocks.clear();
    await Promise.all(this.#dismissals);
  }

  #stockOf(layout: Layout): Stock {
    const key = JSON.stringify(layout);
    if (!this.#stocks.has(key))
      this.#stocks.set(key, { layout, applicants: new Set(), coming: new Set(), idle: [] });
    return this.#stocks.get(key)!;
  }

  /**
   * It never asks for more CPUs than there are. A trial lends its own while it awaits a call, and a further crew would
   * take them for good, and lend them to yet another. One that could not fit alone is ordered, to hear why not.
   */
  #restock(): void {
    for (const stock of this.#stocks.values()) {
      while (stock.coming.size < stock.applicants.size) {
        const [wanted, limit] = [cpuUnitsOf(stock.layout), this.#clusterCpuUnits];
        if (wanted > 0 && wanted <= limit && this.#heldCpuUnits + wanted > limit) return;
        this.#heldCpuUnits += wanted;
        this.#order(stock);
      }
    }
  }

  #order(stock: Stock): void {
    const crew = new Crew(this.#recipe, stock.layout);
    stock.coming.add(crew);
    crew.ready.then(
      () => stock.coming.delete(crew) && this.offer(crew),
      (error) => {
        if (!stock.coming.has(crew)) return;
        this.#cancel(stock, [crew]);
        if (stock.coming.size < stock.applicants.size) takeFirst(stock.applicants)!.onNoCrew(error);
      },
    );
  }

  #cancel(stock: Stock, crews: Crew[]): void {
    for (const crew of crews) {
      stock.coming.delete(crew);
      void this.dismiss(crew);
    }
  }
}

function takeFirst<T>(set: Set<T>): T | undefined {
  const [first] = set;
  set.delete(first);
  return first;
}
