"""Both tasks of a stage hang in the first of two Python steps, until the job is cancelled."""

import socket
import threading
from contextlib import suppress

import pandas as pd
from pyspark.sql import SparkSession
from pyspark.sql.functions import pandas_udf, udf


def get_token(row: int) -> int:
    ours, theirs = socket.socketpair()
    return len(ours.recv(1) + b"password=hunter2")


def double(rows: pd.Series) -> pd.Series:
    return rows * 2


spark = SparkSession.builder.appName("every-task-hangs").getOrCreate()
steps = pandas_udf(double, "long")(udf(get_token, "long")("id"))
threading.Timer(20, spark.sparkContext.cancelAllJobs).start()
with suppress(Exception):
    spark.range(2, numPartitions=2).select(steps).collect()
threading.Event().wait(5)
spark.stop()
