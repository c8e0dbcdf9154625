"""Measure Ray Tune for bench/tune.js: ray_tune_peer.py CASE SECONDS.

Prints one JSON line per figure; "value" is the median round. MB is 10^6 bytes.
Run it in a loopback-only network namespace: Ray probes outside addresses by default.
"""

import pickle
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

# First, because it sets variables that Ray reads when it is imported.
from ray_harness import MB, cluster, emit, require_isolation

import numpy as np
import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler

STORAGE = tempfile.TemporaryDirectory()  # Removed at exit, outside every timing.


def fit(trainable: Callable[[dict], None], pause: bool = False, **config: Any) -> list[float]:
    """Run one experiment and return the time at which each result reached the driver."""
    arrivals: list[float] = []

    class Recorder(FIFOScheduler):
        def on_trial_result(self, tune_controller: Any, trial: Any, result: dict) -> str:
            arrivals.append(time.perf_counter())
            if not pause:
                return self.CONTINUE
            # Each result must come from a fresh start of the function, at the right epoch.
            assert result["epoch"] == result["first_epoch"] == result["training_iteration"] - 1
            return self.PAUSE

    run = tune.RunConfig(
        storage_path=tempfile.mkdtemp(dir=STORAGE.name),
        verbose=0,
        checkpoint_config=tune.CheckpointConfig(num_to_keep=2),
    )
    tuning = tune.TuneConfig(scheduler=Recorder(), **config)
    assert tune.Tuner(trainable, tune_config=tuning, run_config=run).fit().num_errors == 0
    return arrivals


def steady_rate(arrivals: list[float]) -> float:
    return (len(arrivals) - 1) / (arrivals[-1] - arrivals[0])


def tune_trials(name: str, trials: int) -> None:
    """Trials per second over the whole of fit()."""

    def once(count: int) -> float:
        start = time.perf_counter()
        fit(lambda config: {"score": 1}, num_samples=count, reuse_actors=True)
        return count / (time.perf_counter() - start)

    with cluster():
        once(2)
        emit(name, [once(trials) for _ in range(3)], "trials/s")


def tune_results(name: str) -> None:
    """Results per second from two trials of 2000 results, start-up left out."""

    def trainable(config: dict) -> None:
        for step in range(2000):
            tune.report({"score": step})

    with cluster():
        samples = [steady_rate(fit(trainable, num_samples=2)[200:]) for _ in range(3)]
        emit(name, samples, "results/s")


def tune_pause(name: str, size: int, seconds: int) -> None:
    """Restore-train-checkpoint-pause cycles per second of two trials, in thirds of one run."""

    def trainable(config: dict) -> None:
        first_epoch = 0
        if checkpoint := tune.get_checkpoint():
            with checkpoint.as_directory() as path, open(f"{path}/state.pkl", "rb") as file:
                first_epoch = pickle.load(file)["epoch"] + 1
        for epoch in range(first_epoch, sys.maxsize):
            with tempfile.TemporaryDirectory() as path:
                with open(f"{path}/state.pkl", "wb") as file:
                    pickle.dump({"epoch": epoch, "data": np.zeros(size // 8)}, file, protocol=5)
                metrics = {"epoch": epoch, "first_epoch": first_epoch}
                tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(path))

    with cluster():
        arrivals = fit(
            trainable, pause=True, num_samples=2, reuse_actors=True, time_budget_s=seconds
        )[4:]
    third = (len(arrivals) - 1) // 6 * 2  # Even, as the two trials tend to report in pairs.
    assert third > 0, "Too few pauses to time. Give it more seconds."
    samples = [steady_rate(arrivals[i * third : (i + 1) * third + 1]) for i in range(3)]
    emit(name, samples, "pauses/s")


def main(name: str, seconds: int) -> None:
    cases: dict[str, Callable[[], None]] = {
        "trials_per_s": lambda: tune_trials(name, 100),
        "results_per_s": lambda: tune_results(name),
        "pause_small_per_s": lambda: tune_pause(name, 1000, seconds),
        "pause_80mb_per_s": lambda: tune_pause(name, 80 * MB, seconds),
    }
    require_isolation()
    with redirect_stdout(sys.stderr):  # Tune prints tables even at verbose=0.
        cases[name]()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
