"""What the Ray peers share: a local Ray that stays off the network, and the line that each figure is printed as."""

import json
import os
import socket
import statistics
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

# Read when Ray is imported: no usage reports, and no probe of an outside address to find its own.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")

import ray

MB = 1_000_000
INIT: dict[str, Any] = {
    "num_cpus": 2,
    "include_dashboard": False,
    "_node_ip_address": "127.0.0.1",
    "logging_level": "ERROR",
    "log_to_driver": False,
}


def require_isolation() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this in a network namespace that has only loopback.")


def emit(name: str, samples: list[float], unit: str) -> None:
    figures = {"value": statistics.median(samples), "min": min(samples), "max": max(samples)}
    rounded = {key: float(f"{x:.4g}") for key, x in figures.items()}
    line = json.dumps({"case": name, **rounded, "unit": unit, "rounds": len(samples)})
    print(line, file=sys.__stdout__, flush=True)


@contextmanager
def cluster(store_mb: int = 1000) -> Iterator[None]:
    """Starts Ray, unless it is running."""
    if ray.is_initialized():
        yield
        return
    # With the default store (30% of RAM), puts keep faulting in new pages long after warm-up.
    ray.init(**INIT, object_store_memory=store_mb * MB)
    try:
        noop = ray.remote(lambda: None)
        ray.get([noop.remote() for _ in range(20)])
        time.sleep(1)  # Let Ray's side processes finish starting.
        yield
    finally:
        ray.shutdown()
