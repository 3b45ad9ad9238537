"""Fits from Parquet on two Dask workers of 1.5 GB each: time, passes, memory, and a worker's loss."""

import logging
import os
import signal
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster, get_worker
from scipy.special import expit

from dowhy_balancing import BalancingWeights

from .harness import show

#: The rows of one file.
ROWS = 200_000
NAMES = [f"x{j}" for j in range(29)] + ["region"]


def block(seed):
    """Normal, skewed and binary columns and a category, with sampling weights and clusters. The effect is
    one."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(ROWS, 30))
    frame = pd.DataFrame(np.c_[Z[:, :14], np.exp(Z[:, 14:20] / 2), Z[:, 20:29] > 0.5], columns=NAMES[:-1])
    frame["region"] = pd.Categorical.from_codes(np.digitize(Z[:, 29], [-1, 0, 1]), list("NESW"))
    frame["t"] = (rng.random(ROWS) < expit(Z[:, ::5] @ [0.6, -0.4, 0.3, 0.3, 0.3, 0.2] - 1)).astype("int8")
    frame["y"] = frame["t"] + frame[NAMES[:-1:5]].sum(axis=1) + rng.normal(size=ROWS)
    return frame.assign(survey=rng.choice([1.0, 2.0, 3.0], ROWS), school=rng.integers(0, 50_000, ROWS))


def write(folder, rows):
    for seed in range(rows // ROWS):
        block(seed).to_parquet(Path(folder) / f"{seed:04}.parquet", index=False)


def counted(X, partition_info):
    """Logs each reading of the first partition."""
    if partition_info["number"] == 0:
        get_worker().log_event("passes", 1)
    return X


def analyse(data, method, client=None):
    """The effect, and the seconds and passes of each stage."""
    X, row = data[NAMES], {}
    if client:
        X = X.map_partitions(counted, meta=X._meta)

    def stage(name, call):
        passes, start = client and len(client.get_events("passes")), time.perf_counter()
        result = call()
        row[f"{name} s"] = time.perf_counter() - start
        row[f"{name} passes"] = client and len(client.get_events("passes")) - passes
        return result

    fit = stage("fit", lambda: BalancingWeights(method, "att").fit(X, data["t"], data["survey"]))
    row["smd"] = stage("table", fit.balance_table)["smd_after"].abs().max()
    return stage("effect", lambda: fit.effect(data["y"], cluster=data["school"])), row


def peak_gb():
    """This process's peak, on Linux. `getrusage` would count the parent's from before the worker started."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1e6


def workers():
    options = {"memory_limit": "1.5GB", "dashboard_address": None, "silence_logs": logging.ERROR}
    return LocalCluster(n_workers=2, threads_per_worker=1, **options)


def apart(one, other):
    """The largest gap between two estimates or the ends of their intervals, in standard errors."""
    return np.abs(np.subtract(one.conf_int(), other.conf_int())).max() / one.std_error


def same(folder):
    """Beside the fit in memory, with and without killing a worker during the fit."""
    write(folder, 2_000_000)
    data, rows = dd.read_parquet(folder), []
    in_memory = pd.read_parquet(folder)
    for method in ("auto", "entropy", "stable", "calibrated"):
        expected = analyse(in_memory, method)[0]
        with workers() as cluster, Client(cluster) as client:
            effect, row = analyse(data, method, client)
            victim = next(iter(client.run(os.getpid).values()))
            threading.Timer(row["fit s"] / 3, os.kill, (victim, signal.SIGKILL)).start()
            survived, again = analyse(data, method, client)
            assert victim not in client.run(os.getpid).values()
        gaps = {"from memory": apart(expected, effect), "after the kill": apart(effect, survived)}
        rows.append({"method": method, **gaps, "fit s": row["fit s"], "with the kill": again["fit s"]})
    show("2,000,000 x 30: gaps in standard errors", rows)


def large(folder, methods=("entropy", "auto"), size=20_000_000):
    write(folder, size)
    rows = []
    for method in methods:
        with workers() as cluster, Client(cluster) as client:
            before = client.run(os.getpid)
            effect, row = analyse(dd.read_parquet(folder), method, client)
            row |= {"restarts": len(set(before.values()) - set(client.run(os.getpid).values()))}
            row |= {"worker GB": max(client.run(peak_gb).values()), "client GB": peak_gb()}
        rows.append({"method": method, "errors off": (effect.value - 1) / effect.std_error, **row})
        print(rows[-1], file=sys.stderr)
    show(f"{size:,} x 30", rows)


PARTS = {"medium": partial(large, size=2_000_000), "large": large, "same": same}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](scratch)
