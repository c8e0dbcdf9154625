"""Measure Ray core: ray_peer.py CASE ...

Prints one JSON line per figure; "value" is the median round. MB is 10^6 bytes.
Run it in a loopback-only network namespace: Ray probes outside addresses by default.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout

# First, because it sets variables that Ray reads when it is imported.
from ray_harness import INIT, MB, cluster, emit, require_isolation

import numpy as np
import psutil
import ray
from ray.util.placement_group import placement_group, remove_placement_group

ROUNDS = 3
SMALL = {"id": 1, "name": "small", "values": [1.0, 2.0, 3.0]}

Case = Callable[[str], None]
CASES: dict[str, Case] = {}


# Harness


def case(fn: Case) -> Case:
    CASES[fn.__name__] = fn
    return fn


def rates(op: Callable[[], object], work: float = 1, seconds: float = 0.5) -> list[float]:
    """Work per second for each round of at least `seconds`, after two warm-up rounds."""

    def one_round() -> float:
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < seconds:
            op()
            calls += 1
        return calls * work / elapsed

    return [one_round() for _ in range(ROUNDS + 2)][2:]


def tree_pss_mb() -> float:
    """PSS of this process and all its descendants."""
    me, total = psutil.Process(), 0
    for process in [me, *me.children(recursive=True)]:
        try:
            total += process.memory_full_info().pss
        except psutil.NoSuchProcess:
            pass
    return total / MB


def array(mb: int) -> np.ndarray:
    return np.ones(mb * MB // 8)


# Remote code


@ray.remote
def noop() -> None:
    return None


@ray.remote
def increment(x: int) -> int:
    return x + 1


@ray.remote
def touch_pages(data: np.ndarray) -> float:
    return float(data[::512].sum())


@ray.remote
def make_array(mb: int) -> np.ndarray:
    return array(mb)


@ray.remote
def fan_out(children: int) -> None:
    ray.get([noop.remote() for _ in range(children)])


@ray.remote
class Pinger:
    def ping(self) -> None:
        return None


# Start-up and footprint


@case
def init_ms(name: str) -> None:
    code = f"import ray; ray.init(**{INIT}); print(ray.get(ray.remote(lambda: 1).remote()))"

    def once() -> float:
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, "-uc", code], stdout=subprocess.PIPE) as child:
            assert child.stdout and child.stdout.readline() == b"1\n"
            return (time.perf_counter() - start) * 1000

    emit(name, [once() for _ in range(ROUNDS)], "ms")


@case
def idle_runtime_mb(name: str) -> None:
    def once() -> float:
        with cluster():
            time.sleep(1)
            return tree_pss_mb()

    emit(name, [once()], "MB")


@case
def idle_actor_mb(name: str) -> None:
    """Growth of the whole tree per actor. The first batch uses up the prestarted workers."""
    batch, actors, totals = 4, [], []
    with cluster():
        for _ in range(3):
            for _ in range(batch):
                actors.append(Pinger.remote())
                ray.get(actors[-1].ping.remote())
            time.sleep(2)
            totals.append(tree_pss_mb())
    emit(name, [(b - a) / batch for a, b in zip(totals, totals[1:])], "MB")


# Object store


@case
def put_small_per_s(name: str) -> None:
    with cluster():
        emit(name, rates(lambda: ray.put(SMALL)), "ops/s")


@case
def get_small_per_s(name: str) -> None:
    with cluster():
        ref = ray.put(SMALL)
        emit(name, rates(lambda: ray.get(ref)), "ops/s")


@case
def put_1mb_per_s(name: str) -> None:
    with cluster():
        data = array(1)
        emit(name, rates(lambda: ray.put(data)), "ops/s")


@case
def put_80mb_gb_per_s(name: str) -> None:
    with cluster():
        data = array(80)
        emit(name, rates(lambda: ray.put(data), work=0.08), "GB/s")


@case
def get_80mb_per_s(name: str) -> None:
    with cluster():
        ref = ray.put(array(80))
        emit(name, rates(lambda: ray.get(ref)), "ops/s")


@case
def get_scan_80mb_per_s(name: str) -> None:
    with cluster():
        ref = ray.put(array(80))
        emit(name, rates(lambda: ray.get(ref).sum()), "ops/s")


@case
def spill_mb_per_s(name: str) -> None:
    """Put 1600 MB as 8 MB objects into a 400 MB store, read each back in order: 1600 / time."""
    data = array(8)

    def once() -> float:
        time.sleep(2)  # Let the last round's files be deleted.
        start = time.perf_counter()
        refs = [ray.put(data) for _ in range(200)]
        for ref in refs:
            assert ray.get(ref)[::512].all()
        return 1600 / (time.perf_counter() - start)

    with cluster(store_mb=400):
        emit(name, [once() for _ in range(3)][1:], "MB/s")


# Tasks


@case
def task_sync_per_s(name: str) -> None:
    with cluster():
        emit(name, rates(lambda: ray.get(noop.remote())), "tasks/s")


@case
def task_async_per_s(name: str) -> None:
    with cluster():
        emit(name, rates(lambda: ray.get([noop.remote() for _ in range(1000)]), 1000), "tasks/s")


@case
def task_shared_80mb_per_s(name: str) -> None:
    with cluster():
        ref = ray.put(array(80))
        samples = rates(lambda: ray.get([touch_pages.remote(ref) for _ in range(200)]), 200)
        emit(name, samples, "tasks/s")


@case
def task_return_8mb_per_s(name: str) -> None:
    with cluster():
        samples = rates(lambda: ray.get([make_array.remote(8) for _ in range(20)]), 20)
        emit(name, samples, "tasks/s")


@case
def task_chain_per_s(name: str) -> None:
    def chain() -> None:
        ref = increment.remote(0)
        for _ in range(999):
            ref = increment.remote(ref)
        assert ray.get(ref) == 1000

    with cluster():
        emit(name, rates(chain, 1000), "tasks/s")


@case
def nested_task_per_s(name: str) -> None:
    """Two parent tasks each submit and await 500 no-op children; counts the children."""
    with cluster():
        samples = rates(lambda: ray.get([fan_out.remote(500) for _ in range(2)]), 1000)
        emit(name, samples, "tasks/s")


@case
def wait_1k_per_s(name: str) -> None:
    """One drain: submit 1000 no-op tasks, then wait for one at a time until none is left."""

    def drain() -> None:
        pending = [noop.remote() for _ in range(1000)]
        while pending:
            _, pending = ray.wait(pending, num_returns=1)

    with cluster():
        emit(name, rates(drain), "drains/s")


@case
def placement_group_per_s(name: str) -> None:
    def cycle() -> None:
        group = placement_group([{"CPU": 1}])
        assert group.wait(30)
        remove_placement_group(group)

    with cluster():
        emit(name, rates(cycle), "ops/s")


# Actors


@case
def actor_sync_per_s(name: str) -> None:
    with cluster():
        actor = Pinger.remote()
        emit(name, rates(lambda: ray.get(actor.ping.remote())), "calls/s")


@case
def actor_async_per_s(name: str) -> None:
    with cluster():
        actor = Pinger.remote()
        samples = rates(lambda: ray.get([actor.ping.remote() for _ in range(1000)]), 1000)
        emit(name, samples, "calls/s")


@case
def actor_create_per_s(name: str) -> None:
    def cycle() -> None:
        actor = Pinger.remote()
        ray.get(actor.ping.remote())
        ray.kill(actor)

    with cluster():
        emit(name, rates(cycle, seconds=1), "actors/s")


# These measure a runtime's start or size, or need a store of their own.
ALONE = ["init_ms", "idle_runtime_mb", "idle_actor_mb", "spill_mb_per_s"]


def main(names: list[str]) -> None:
    if unknown := [name for name in names if name not in CASES]:
        sys.exit(f"Unknown: {' '.join(unknown)}\nCases: {' '.join(CASES)}")
    require_isolation()
    with redirect_stdout(sys.stderr):
        for name in names:
            if name in ALONE:
                CASES[name](name)
        if shared := [name for name in names if name not in ALONE]:
            with cluster():
                for name in shared:
                    CASES[name](name)


if __name__ == "__main__":
    main(sys.argv[1:] or list(CASES))
