/** The line layouts that need no `--pattern`. The first that matches wins. */

export interface Layout {
  name: string;
  /** A log4j conversion pattern. Its near relatives match too: see `compilePattern`. */
  pattern: string;
  /** It also matches lines of the layouts above it, so it is never tried first. */
  loose?: boolean;
  /** A line, and the level, logger and thread in it. Each message starts with "Hello". */
  samples: [line: string, level?: string, logger?: string, thread?: string][];
}

const TASK = "Executor task launch worker for task 2.0 in stage 5.0 (TID 41)";

export const LAYOUTS: Layout[] = [
  {
    name: "Spark's default, Hadoop, Dataproc",
    pattern: "%d %p %c: %m",
    samples: [
      ["25/06/01 10:00:01 INFO Executor: Hello: there", "INFO", "Executor"],
      ["25/06/01 10:00:01 INFO executor.Executor: Hello: there", "INFO", "executor.Executor"],
      ["2025-06-01 10:00:01,250 INFO scheduler.DAGScheduler: Hello: there", "INFO", "scheduler.DAGScheduler"],
      ["2025-06-01 10:00:01 WARN  TaskSetManager:66 - Hello: there", "WARN", "TaskSetManager"],
      ["[2025-06-01T10:00:01.000Z] [ERROR] orders - Hello: there", "ERROR", "orders"],
    ],
  },
  {
    name: "Glue, older",
    pattern: "%d %p [%t] %c (%l): %m",
    samples: [
      [
        "2025-06-01 10:00:01,250 INFO [main] spark.Ctx (Logging.scala:logInfo(61)): Hello: there",
        "INFO",
        "spark.Ctx",
        "main",
      ],
      [
        "2025-06-01 10:00:01,250 INFO [main] spark.Ctx (Logging.scala:logInfo(61)) - Hello: there",
        "INFO",
        "spark.Ctx",
        "main",
      ],
    ],
  },
  {
    name: "thread and task after the level",
    pattern: "%d %p [%t] [%X] %c: %m",
    samples: [["25/06/01 10:00:01 INFO [main] [] Executor: Hello: there", "INFO", "Executor", "main"]],
  },
  {
    name: "thread after the level",
    pattern: "%d %p [%t] %c: %m",
    samples: [[`25/06/01 10:00:01 INFO [${TASK}] Executor: Hello: there`, "INFO", "Executor", TASK]],
  },
  {
    name: "thread before the level",
    pattern: "%d [%t] %p %c: %m",
    samples: [
      [`2025-06-01T10:00:01,250 [${TASK}] DEBUG o.a.s.Executor - Hello: there`, "DEBUG", "o.a.s.Executor", TASK],
    ],
  },
  {
    name: "Synapse, Fabric",
    pattern: "%d %p %c [%t]: %m",
    samples: [[`2025-06-01 10:00:01,250 INFO Executor [${TASK}]: Hello: there`, "INFO", "Executor", TASK]],
  },
  {
    name: "EMR 5 and 6",
    pattern: "%d %p %c (%t): %m",
    samples: [
      [`2025-06-01 10:00:01,250 INFO org.apache.Executor (${TASK}): Hello: there`, "INFO", "org.apache.Executor", TASK],
    ],
  },
  {
    name: "MDC task name after the level",
    pattern: "%d %p task %X %c: %m",
    samples: [["25/06/01 10:00:01 INFO task 2.0 in stage 5.0 (TID 41) Executor: Hello: there", "INFO", "Executor"]],
  },
  {
    name: "Glue 5, with a line number",
    pattern: "%p %d %r %c [%t] %L %m",
    samples: [
      ["INFO\t2025-06-01T10:00:01,250\t9271\torg.Executor\t[main]\t60\tHello: there", "INFO", "org.Executor", "main"],
    ],
  },
  {
    name: "Glue 5",
    pattern: "%p %d %r %c [%t] %m",
    loose: true,
    samples: [
      ["INFO\t2025-06-01T10:00:01,250\t9271\torg.Executor\t[main]\tHello: there", "INFO", "org.Executor", "main"],
    ],
  },
  {
    name: "level first",
    pattern: "%p %d %c: %m",
    samples: [["WARN  2025-06-01 10:00:01,250 Executor: Hello: there", "WARN", "Executor"]],
  },
  {
    name: "level first, thread after the time",
    pattern: "%p %d [%t] %c: %m",
    samples: [["[INFO ] 2025-06-01 10:00:01.250 [main] Executor - Hello: there", "INFO", "Executor", "main"]],
  },
  {
    name: "level first, thread before the time",
    pattern: "%p [%t] %d %c: %m",
    samples: [
      ["INFO  [main] 2025-06-01 10:00:01,250 Executor.scala:54 - Hello: there", "INFO", "Executor.scala", "main"],
    ],
  },
  {
    name: "Python logging, with dashes",
    pattern: "%d - %c - %p - %m",
    samples: [["2025-06-01 10:00:01,250 - orders - WARNING - Hello: there", "WARN", "orders"]],
  },
  {
    name: "Python logging, with dashes and no logger",
    pattern: "%d - %p - %m",
    samples: [["2025-06-01 10:00:01,250 - CRITICAL - Hello: there", "FATAL"]],
  },
  {
    name: "Python logging's default",
    pattern: "%p:%c:%m",
    samples: [["ERROR:root:Hello: there", "ERROR", "root"]],
  },
  {
    name: "Loguru",
    pattern: "%d | %p | %c%l - %m",
    samples: [["2025-06-01 10:00:01.250 | INFO     | orders:load:12 - Hello: there", "INFO", "orders"]],
  },
  {
    name: "Airflow's own lines",
    pattern: "%d {%c} %p - %m",
    samples: [["[2025-06-01, 10:00:01 UTC] {taskinstance.py:1159} INFO - Hello: there", "INFO", "taskinstance.py"]],
  },
  {
    name: "Spark's driver.log",
    pattern: "%d %t %p %c: %m",
    loose: true,
    samples: [[`25/06/01 10:00:01.250 ${TASK} INFO Executor: Hello: there`, "INFO", "Executor", TASK]],
  },
  {
    name: "thread and level alone",
    pattern: "%d [%t] %p %m",
    loose: true,
    samples: [["2025-06-01 10:00:01,250 [main] INFO Hello there", "INFO", undefined, "main"]],
  },
  {
    name: "time and level alone",
    pattern: "%d %p %m",
    loose: true,
    samples: [["2025-06-01 10:00:01,250 INFO Hello there", "INFO"]],
  },
  {
    name: "logger before the level",
    pattern: "%d %c %p %m",
    loose: true,
    samples: [["2025-06-01 10:00:01,250 orders INFO Hello there", "INFO", "orders"]],
  },
  {
    name: "Databricks' driver stderr",
    pattern: "%d{EEE MMM d HH:mm:ss yyyy} %m",
    samples: [["Sun Jun  1 10:00:01 2025 Hello: there"]],
  },
  {
    name: "garbage collection, Java 8",
    pattern: "%d{yyyy-MM-dd'T'HH:mm:ss.SSSZ}: %m",
    samples: [["2025-06-01T10:00:01.250+0000: Hello: there"]],
  },
  {
    name: "garbage collection, Java 9 and later",
    pattern: "[%d{yyyy-MM-dd'T'HH:mm:ss.SSSZ}][%l] %m",
    samples: [["[2025-06-01T10:00:01.250+0000][9.1s][info][gc] Hello: there"]],
  },
];
