// What must and must not compile, of actors and pools.
import { actor, actorPool, getActor, kill, put, ready, task, type ActorHandle, type ObjectRef } from 'mobula';
import { typeOf } from './exact.js';

class Account {
  balance = 0;
  constructor(readonly owner: string) {}
  deposit(amount: number): number {
    return this.audit((this.balance += amount));
  }
  async statement(): Promise<string> {
    return this.owner;
  }
  *history(): Generator<number> {
    yield this.balance;
  }
  private audit(amount: number): number {
    return amount;
  }
}
abstract class Base {}

const Bank = actor(Account, { maxRestarts: 1, maxConcurrency: 2 });
using account = Bank.options({ name: 'main', detached: true }).remote(await put('a' as string));

typeOf(account).is<ActorHandle<Account>>();
typeOf(Bank.class).is<typeof Account>();
typeOf(account.deposit.remote(await put(1))).is<ObjectRef<number>>();
typeOf(account.statement.options({ timeoutMs: 1 }).run()).is<Promise<string>>();
for await (const ref of account.history.stream()) typeOf(ref).is<ObjectRef<number>>();
for await (const balance of account.deposit.map([1])) typeOf(balance).is<number>();
await ready(account);
await kill(account);
// @ts-expect-error -- the constructor's argument is missing
Bank.remote();
// @ts-expect-error -- the wrong argument
account.deposit.remote('1');
// @ts-expect-error -- a method is not called directly
account.deposit(1);
// @ts-expect-error -- fields stay in the actor
void account.balance;
// @ts-expect-error -- so do private methods
void account.audit;
// @ts-expect-error -- resources belong to the actor, not to a call
account.deposit.options({ cpus: 1 });
// @ts-expect-error -- a task's option
Bank.options({ maxMemory: '1GB' });
// @ts-expect-error -- a definition is no handle
await kill(Bank);
// @ts-expect-error -- not a class
actor(() => ({}));
// @ts-expect-error -- it cannot be constructed
actor(Base);

typeOf(await getActor<Account>('main')).is<ActorHandle<Account>>();
typeOf(await getActor<typeof Account>('main')).is<ActorHandle<Account>>();
typeOf(await getActor<typeof Bank>('main')).is<ActorHandle<Account>>();
// @ts-expect-error -- without a type, no method is known
void (await getActor('main')).deposit;

const pay = task((to: ActorHandle<Account>) => to.deposit.run(1));
typeOf(pay.run(account)).is<Promise<number>>();
// @ts-expect-error -- another actor's handle
pay.run(actor(class {}).remote());

const pool = actorPool([account, Bank.remote('b')]);
typeOf(pool.deposit.run(1)).is<Promise<number>>();
for await (const balance of pool.deposit.map([1])) typeOf(balance).is<number>();
// @ts-expect-error -- a pool is no actor
await kill(pool);
