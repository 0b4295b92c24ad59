#!/usr/bin/env bash
# Runs job.py with the probe while sparktail follows its logs. Arguments go to the job. See README.md.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=${OUT:-$(mktemp -d)}
sparktail=(node "${SPARKTAIL_BIN:-$here/../../dist/sparktail.js}")

if ! command -v spark-submit >/dev/null; then
  echo "This needs spark-submit on the PATH: pip install pyspark, and Java 17 or later." >&2
  exit 1
fi

settings=$("${sparktail[@]}" probe --out "$out" --every 5s 2>/dev/null)
: >"$out/driver.log"
export SPARKTAIL_STORE=$out/sparktail.db
"${sparktail[@]}" setup 2>/dev/null
trap 'kill $(jobs -p) 2>/dev/null || true' EXIT
"${sparktail[@]}" ingest "$out/driver.log" ${EXECUTOR_LOGS:+"$EXECUTOR_LOGS"} --follow --stuck-after 10s &
# The follower sends alerts itself if it has somewhere to send them.
if [[ -z ${SPARKTAIL_WEBHOOK:-} ]]; then "${sparktail[@]}" watch & fi

echo "Running the job. Its log is $out/driver.log"
eval "probe=($settings)"
SPARK_LOCAL_IP=127.0.0.1 spark-submit --master "${MASTER:-local[4]}" --conf spark.ui.enabled=false "${probe[@]}" \
  "$here/job.py" "$@" >>"$out/driver.log" 2>&1 || { tail -20 "$out/driver.log"; exit 1; }
grep -o 'Priced .*' "$out/driver.log"

# Time to read the last lines, and to resolve the alert.
sleep 3
kill $(jobs -p)
wait
"${sparktail[@]}" stuck
