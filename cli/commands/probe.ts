import { mkdirSync, writeFileSync } from "node:fs";
import { delimiter, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { type Command, InvalidArgumentError } from "commander";
import { UserError } from "../../ingest/errors.ts";
import log4j1 from "../../probe/log4j.properties";
import log4j2 from "../../probe/log4j2.properties";
import probe from "../../probe/pyspark_sparktail.py";
import { note, print } from "../../report/terminal.ts";
import { addOptions, duration, option } from "../options.ts";

type Version = [major: number, minor: number];

interface ProbeOptions {
  out: string;
  spark?: Version;
  every: number;
  log4j?: boolean;
}

const MODULE = "pyspark_sparktail";
const LOG4J_1 = { file: "log4j.properties", text: log4j1, property: "log4j.configuration" };
const LOG4J_2 = { file: "log4j2.properties", text: log4j2, property: "log4j.configurationFile" };

function sparkVersion(text: string): Version {
  const [, major, minor] = /^(\d)\.(\d+)(?:[.-]|$)/.exec(text) ?? [];
  if (!(Number(major) >= 3)) throw new InvalidArgumentError("Give a version from 3.0 on, such as 3.5 or 4.1.2.");
  return [Number(major), Number(minor)];
}

function interval(text: string): number {
  const value = duration(text);
  if (value < 1000) throw new InvalidArgumentError("Give 1s or more.");
  return value;
}

const shellWord = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function write(folder: string, name: string, text: string): string {
  const path = resolve(folder, name);
  mkdirSync(folder, { recursive: true });
  writeFileSync(path, text);
  note(`Wrote ${path}`);
  return path;
}

function moduleSettings(version: Version | undefined): string[] {
  // Spark 3's daemon ignores the worker module, which is then only for workers that start without a daemon.
  const kinds = version && version[0] >= 4 ? ["worker"] : ["daemon", "worker"];
  return kinds.map((kind) => `spark.python.${kind}.module=${MODULE}`);
}

/**
 * A worker loads the probe before --py-files are on its path. An executor has them in its working folder, which is the
 * worker's too, or that folder's parent if the session has artifacts of its own. In local mode they are elsewhere.
 */
const searchPath = (folder: string): string => [resolve(folder), ".."].join(delimiter);

function setUpLog4j(folder: string, [major, minor]: Version): string[] {
  const { file, text, property } = major === 3 && minor < 3 ? LOG4J_1 : LOG4J_2;
  const url = pathToFileURL(write(folder, file, text)).href;
  note(`Executors read ${file} as they start, so it has to be at that path on each of their machines.`);
  return ["driver", "executor"].map((role) => `spark.${role}.extraJavaOptions=-D${property}=${url}`);
}

export function define(command: Command): void {
  addOptions(command, "Options:", [
    option("--out <folder>", "where to write the probe", undefined, "sparktail-probe"),
    option("--spark <version>", "your Spark version, such as 3.5 (default: settings that suit any)", sparkVersion),
    option("--every <duration>", "dump a task once it has run this long, and as often after that", interval, "15s"),
    option("--log4j", "also write a log4j file that puts the task on each JVM line; needs --spark"),
  ])
    .description("writes the Python worker probe, and prints the spark-submit settings for it")
    .action(async ({ out, spark, every, log4j }: ProbeOptions) => {
      if (log4j && !spark) throw new UserError("--log4j needs --spark, as Spark changed to log4j 2 in version 3.3");
      const file = write(out, `${MODULE}.py`, probe);
      const settings = [
        ...moduleSettings(spark),
        `spark.executorEnv.PYTHONPATH=${searchPath(out)}`,
        `spark.executorEnv.SPARKTAIL_PROBE_SECONDS=${every / 1000}`,
      ];
      if (log4j && spark) settings.push(...setUpLog4j(out, spark));
      note(
        "Add these to spark-submit. If you already pass --py-files, a PYTHONPATH or Java options, merge them with these.",
      );
      const flags = [`--py-files ${shellWord(file)}`, ...settings.map((setting) => `--conf ${shellWord(setting)}`)];
      // On one line, so that it can be pasted or substituted.
      await print([flags.join(" ")]);
    });
}
