"""Runs RDD, plain and pandas tasks, two rounds of 8 each, and prints what each task says of itself."""

import ctypes
import json
import os
import sys
import time
from typing import Iterator

import pandas as pd
from pyspark import TaskContext
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf, udf

CALLS_START = "--call-start" in sys.argv


def record(kind: str, seconds: int = 3) -> str:
    if CALLS_START:
        import pyspark_sparktail

        pyspark_sparktail.start(1)
    context = TaskContext.get()
    assert context
    if kind == "gil":
        ctypes.PyDLL(None).sleep(seconds)
    else:
        time.sleep(seconds)
    ids = dict(tid=context.taskAttemptId(), stage=context.stageId(), partition=context.partitionId())
    return json.dumps(dict(ids, kind=kind, pid=os.getpid(), attempt=context.attemptNumber()))


def in_rdd(rows: Iterator[int]) -> Iterator[str]:
    yield record("rdd")


def in_udf(row: int) -> str:
    return record("udf")


def in_pandas(rows: pd.Series) -> pd.Series:
    return pd.Series([record("pandas")] * len(rows))


def in_barrier(rows: Iterator[int]) -> Iterator[str]:
    yield record("barrier")


def in_gil(rows: Iterator[int]) -> Iterator[str]:
    yield record("gil", 7)


def in_retry(rows: Iterator[int]) -> Iterator[str]:
    said = record("retry")
    if json.loads(said)["attempt"] == 0:
        raise ValueError(f"RECORD {said}")
    yield said


spark = SparkSession.builder.appName("probe-tasks").getOrCreate()
numbers = spark.sparkContext.parallelize
records = numbers(range(16), 16).mapPartitions(in_rdd).collect()
if not CALLS_START:
    for function in udf(in_udf, "string"), pandas_udf(in_pandas, "string"):
        records += [row[0] for row in spark.range(16, numPartitions=16).select(function("id")).collect()]
    records += numbers(range(2), 2).barrier().mapPartitions(in_barrier).collect()
    records += numbers([0], 1).mapPartitions(in_gil).union(numbers([0], 1).mapPartitions(in_retry)).collect()
spark.stop()
for each in records:
    print("RECORD", each)
