"""Each stage's time and peak memory on simulated data, from CSV to verified release.

python -m aml_compact_pipeline_tests.benchmarks.build --home /somewhere/empty 500000 5078345 31898238

A name in place of a number of rows is a dataset that the home already has, such as a bank's export.
"""

import argparse
import json
import os
import subprocess
import threading
import time

import psutil

from aml_compact_pipeline.core.home import Home
from aml_compact_pipeline_tests.small import COMMAND, start


def timed(*arguments):
    began = time.perf_counter()
    subprocess.run([*COMMAND, *arguments], check=True, capture_output=True)
    return round(time.perf_counter() - began, 1)


def measure(name, options):
    """A stage's line on stderr marks its end, and so which stage a reading of memory belongs to."""
    began, process = time.perf_counter(), start("build", name, "--json", *options)
    watched, readings, peaks = psutil.Process(process.pid), [0], {}

    def watch():
        while watched.status() != psutil.STATUS_ZOMBIE:
            readings.append(watched.memory_info().rss)
            time.sleep(0.02)

    watcher = threading.Thread(target=watch)
    watcher.start()
    messages = []
    for line in process.stderr:
        messages.append(line)
        peaks[line.split(" ")[0]] = max(readings)
        del readings[:-1]
    watcher.join()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "".join(messages)
    seconds, result = time.perf_counter() - began, json.loads(process.stdout.read())
    return {
        "stages": {
            s["name"]: [round(s["seconds"], 1), round(peaks[s["name"]] / 1e9, 2)] for s in result["stages"]
        },
        "build_seconds": round(seconds, 1),
        "peak_gb": round(usage.ru_maxrss * 1024 / 1e9, 2),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--home", required=True)
    parser.add_argument("--set", action="append", default=[])
    arguments = parser.parse_args()
    os.environ["AML_COMPACT_HOME"] = arguments.home
    options = [word for setting in arguments.set for word in ("--set", setting)]
    for name in arguments.datasets:
        if rows := int(name) if name.isdecimal() else None:
            name = f"sim{rows}"
            timed("simulate", name, "--rows", str(rows))
        timed("clean", name)
        result = {"rows": rows, **measure(name, options), "verify_seconds": timed("verify", name)}
        if rows:
            seconds = result["build_seconds"] + result["verify_seconds"]
            result["microseconds_per_row"] = round(seconds / rows * 1e6, 1)
        result["rebuild_seconds"] = timed("build", name, *options)
        result["work_gb"] = round(
            sum(p.stat().st_size for p in (Home.default().work / name).rglob("*")) / 1e9, 1
        )
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
