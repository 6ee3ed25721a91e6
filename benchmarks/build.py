"""Each stage's time and peak memory on simulated data, from CSV to verified release.

    python -m benchmarks.build --home /somewhere/empty 500000 5078345 31898238

A name in place of a number of rows is a dataset that the home already has, such as a bank's export. Memory is
that of the whole tree of processes, with the mapped pages that they hold, and each shared page counted once.

With --cluster, `cpu_seconds` has what ran on Dask's workers and what ran elsewhere: in the main process, with
the scheduler and any forks. `steps` has each step's parts, their seconds in all and those of the longest,
since a step of one part runs on a worker but gains nothing from a second.
"""

import argparse
import json
import os
import re
import resource
import subprocess
import sys
import threading
import time
from collections import defaultdict
from contextlib import contextmanager, suppress
from functools import partial
from itertools import pairwise
from pathlib import Path

import psutil

from aml_compact_pipeline.core import cache
from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline_tests.small import COMMAND, start

BALLAST = "import sys; held = b'x' * int(sys.argv[1]); print(flush=True); sys.stdin.read()"


def timed(*arguments, **options):
    began = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], check=True, capture_output=True, **options)
    return round(time.perf_counter() - began, 1)


@contextmanager
def capped(gigabytes):
    """Give what caps a process. Another holds the rest of the machine's memory, so no cache can lie there."""
    if not gigabytes:
        yield None
        return
    assert not psutil.swap_memory().total, "Switch swap off, or the ballast would be moved there."
    limit = int(gigabytes * 1e9)
    spare = max(psutil.virtual_memory().available - limit, 0)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", BALLAST, str(spare)], **pipes) as ballast:
        ballast.stdout.readline()
        yield partial(resource.setrlimit, resource.RLIMIT_DATA, (limit, limit))
        assert ballast.poll() is None, "The system killed the ballast, so the cap did not hold."


def memory_of(process):
    """Of the tree: all that is resident, the part that is no file's, and the most in one child."""
    with suppress(psutil.Error):
        children = process.children(recursive=True)
        if not children:
            own = process.memory_info()
            return own.rss, own.rss - own.shared, 0
        # Reading these walks every page, so it is done only where pages may be shared.
        rollups = [Path(f"/proc/{each.pid}/smaps_rollup") for each in (process, *children)]
        with suppress(OSError):
            lines = [line.split() for path in rollups for line in path.read_text().splitlines()]
            total, held = (
                sum(int(line[1]) << 10 for line in lines if line[0] == key) for key in ("Pss:", "Pss_Anon:")
            )
            statuses = [
                Path(f"/proc/{each.pid}/status").read_text()
                for each in children
                if each.cmdline() != process.cmdline()
            ]
            return (
                total,
                held,
                max(
                    (int(each.split("VmHWM:")[1].split()[0]) << 10 for each in statuses if "VmHWM" in each),
                    default=0,
                ),
            )
    return 0, 0, 0


class Shares:
    """Where a build's CPU time goes. It is told of each stage's end."""

    def __init__(self, process, name):
        self._process, self._work = process, Home.default().work / name
        self._workers, self._parts, self._ends = {}, {}, {}

    def watch(self):
        """A stage deletes its parts as it ends, and a process that has ended tells no time."""
        while self._process.status() != psutil.STATUS_ZOMBIE:
            with suppress(OSError):
                for folder in set(self._work.glob("*/*.parts/*/*")) - self._parts.keys():
                    self._parts[folder] = cache.load(folder).seconds
            self._read()
            time.sleep(0.25)

    def _read(self):
        with suppress(psutil.Error):
            for each in self._process.children():
                if "--multiprocessing-fork" in each.cmdline():
                    self._workers[each.pid] = sum(each.cpu_times()[:4])

    def ended(self, stage):
        self._read()
        self._ends[stage] = sum(self._workers.values()), sum(self._process.cpu_times()[:4])

    def report(self, stages, total):
        """`total` is the system's count for the whole tree, so what no stage claims is still counted."""
        ends, workers = [(0, 0), *(self._ends[name] for name in stages)], sum(self._workers.values())
        seconds = {
            name: (after[0] - before[0], after[1] - before[1])
            for name, (before, after) in zip(stages, pairwise(ends), strict=True)
        }
        steps = defaultdict(list)
        for folder, spent in self._parts.items():
            steps[f"{folder.parts[-4]}: {folder.parent.name}"].append(spent)
        return {
            "cpu_seconds": {
                name: {"workers": round(theirs, 1), "elsewhere": round(ours, 1)}
                for name, (theirs, ours) in (seconds | {"all": (workers, total - workers)}).items()
            },
            "share_on_workers": round(workers / total, 3),
            "steps": {
                name: {"parts": len(each), "seconds": round(sum(each), 1), "longest": round(max(each), 1)}
                for name, each in steps.items()
            },
        }


def measure(name, options, cap):
    """A stage's line on stderr marks its end, and so which stage a reading of memory belongs to."""
    began, process = time.perf_counter(), start("build", name, "--json", *options, preexec_fn=cap)
    watched, readings, peaks = psutil.Process(process.pid), [(0, 0, 0)], {}
    free = [psutil.disk_usage(str(Home.default().root)).free]

    def watch():
        while watched.status() != psutil.STATUS_ZOMBIE:
            spent = time.perf_counter()
            readings.append(memory_of(watched))
            free.append(psutil.disk_usage(str(Home.default().root)).free)
            time.sleep(max(0.05, 30 * (time.perf_counter() - spent)))

    shares = Shares(watched, name) if "--cluster" in options else None
    watchers = [threading.Thread(target=each) for each in (watch, shares and shares.watch) if each]
    for watcher in watchers:
        watcher.start()
    messages = []
    for line in process.stderr:
        messages.append(line)
        if not re.match(r"\w+ +[\d.,]+ s", line):
            continue
        if shares:
            shares.ended(line.split(" ")[0])
        peaks[line.split(" ")[0]] = peak = [round(max(each) / 1e9, 2) for each in zip(*readings, strict=True)]
        print(line.rstrip(), peak, file=sys.stderr, flush=True)
        readings[:] = [(0, 0, 0)]
    seconds = time.perf_counter() - began
    for watcher in watchers:
        watcher.join()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "".join(messages)
    stages = json.loads(process.stdout.read())["stages"]
    total, held, worker = (max(each) for each in zip(*peaks.values(), strict=True))
    return {
        "stages": {each["name"]: [round(each["seconds"], 1), *peaks[each["name"]][:2]] for each in stages},
        "build_seconds": round(seconds, 1),
        "peak_gb": max(total, round(usage.ru_maxrss * 1024 / 1e9, 2)),
        "expected": [line.strip() for line in messages if line.startswith(("About", "With these"))],
        "peak_gb_not_mapped": held,
        "worker_peak_gb": worker,
        "peak_disk_gb": round((free[0] - min(free)) / 1e9, 2),
        **(shares.report([each["name"] for each in stages], sum(usage[:2])) if shares else {}),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--home", required=True)
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--cap", type=float, help="gigabytes of memory, the system's file cache included")
    parser.add_argument("--cluster", action="store_true", help="on two local Dask workers")
    arguments = parser.parse_args()
    os.environ["AML_COMPACT_HOME"] = str(Path(arguments.home).resolve())
    options = [word for setting in arguments.set for word in ("--set", setting)]
    options += ["--cluster", "local"] * arguments.cluster
    # The kernels are compiled by a small build, and so are not timed.
    timed("simulate", "warm-up", "--rows", "3000")
    timed("build", "warm-up", "--set", "boosters.seeds=1")
    for name in arguments.datasets:
        if name.isdecimal():
            timed("simulate", f"sim{name}", "--rows", name)
            name = f"sim{name}"
        timed("clean", name)
        with capped(arguments.cap) as cap:
            result = {**measure(name, options, cap), "verify_seconds": timed("verify", name, preexec_fn=cap)}
            result["rebuild_seconds"] = timed("build", name, *options, preexec_fn=cap)
        size = sum(path.stat().st_size for path in (Home.default().work / name).rglob("*"))
        print(json.dumps({"dataset": name, **result, "work_gb": round(size / 1e9, 2)}), flush=True)


if __name__ == "__main__":
    main()
