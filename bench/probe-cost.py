"""What the probe costs a CPU-bound UDF, in CPU time. Linux only.

spark-submit --master 'local[1]' --py-files probe/pyspark_sparktail.py bench/probe-cost.py [ROUNDS] 2>/dev/null
"""

from __future__ import annotations

import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf

ROWS = 70_000
ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3


def score(row: int) -> int:
    return sum(number * number % 7 for number in range(row % 10, 10_000))


def standby_cpu() -> float:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if f"Standby({os.getpid()},".encode() in (process / "cmdline").read_bytes():
                return int((process / "schedstat").read_text().split()[0]) / 1e9
    raise RuntimeError("the probe has no standby process")


def measure(probed: bool) -> str:
    process, thread = time.process_time(), time.thread_time()
    if probed:
        import pyspark_sparktail

        pyspark_sparktail.start()
    working = time.thread_time()
    for row in range(ROWS):
        score(row)
    work = time.thread_time() - working
    sampler = time.process_time() - process - (time.thread_time() - thread)
    return json.dumps(dict(work=work, start=working - thread, sampler=sampler, standby=standby_cpu() if probed else 0))


# Each task gets a new worker, so each pays for starting the probe.
spark = SparkSession.builder.config("spark.python.worker.reuse", "false").getOrCreate()
runs: dict[bool, list[dict[str, float]]] = {False: [], True: []}
for _ in range(ROUNDS):
    for probed, results in runs.items():
        task = spark.range(1, numPartitions=1).select(udf(lambda _: measure(probed))("id"))
        results.append(json.loads(task.collect()[0][0]))
spark.stop()

for probed, results in runs.items():
    work = [result["work"] for result in results]
    print(
        f"UDF, probe {'on' if probed else 'off'}: median {median(work):.2f} s, from {min(work):.2f} to {max(work):.2f}"
    )
for part in "start", "sampler", "standby":
    print(f"{part}: {1000 * median(result[part] for result in runs[True]):.0f} ms")
shares = [(result["start"] + result["sampler"] + result["standby"]) / result["work"] for result in runs[True]]
print(f"The probe's own CPU time is {median(shares):.2%} of the UDF's (at most {max(shares):.2%})")
