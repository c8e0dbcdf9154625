// A second driver, with two actors that are too large for their bundle. It asks after only one of them.
import { init, placementGroup, ready } from 'mobula';
import { Counter } from './work.js';

await init({ objectStoreMemory: '8MB' });
const options = { cpus: 1, placement: { group: placementGroup([{ cpus: 0.5 }]) } };
const [, seen] = ['unseen', 'seen'].map((name) => Counter.options({ ...options, name }).remote());
await ready(seen).catch(() => {});
