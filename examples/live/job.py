"""Prices orders through an API. One task hangs on a row, and another is slow but keeps moving."""

import argparse
import socket
from typing import Optional
from urllib.request import urlopen

from pyspark.sql import SparkSession
from pyspark.sql.functions import udf
from pyspark.sql.types import DoubleType

import api

parser = argparse.ArgumentParser()
parser.add_argument("--timeout", type=float, help="seconds to wait for the API (default: for ever)")
timeout = parser.parse_args().timeout
url = api.serve()


@udf(DoubleType())
def fetch_price(order: int) -> Optional[float]:
    try:
        with urlopen(f"{url}/orders/{order}", timeout=timeout) as response:
            return float(response.read())
    except socket.timeout:
        return None


spark = SparkSession.builder.appName("price-orders").config("spark.executorEnv.no_proxy", "127.0.0.1").getOrCreate()
# Partition 0 has 40 orders, and the others have one each.
partitions = [range(100, 140), *([order] for order in range(1, 12))]
orders = spark.sparkContext.parallelize(partitions, len(partitions)).flatMap(lambda ids: [(each,) for each in ids])
prices = spark.createDataFrame(orders, "id long").select(fetch_price("id").alias("price")).collect()
print(f"Priced {sum(row.price is not None for row in prices)} of {len(prices)} orders")
spark.stop()
