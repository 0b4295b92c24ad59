import { execFileSync, spawn } from "node:child_process";
import { join } from "node:path";
import { expect, inject, onTestFinished, test } from "vitest";
import { parse } from "yaml";
import { loadRules } from "../../alert/config.ts";
import { SqliteStore } from "../../store/sqlite.ts";
import { readFileSync } from "node:fs";
import { logsOf, ROOT, run, scratch, start, treeOf, until } from "../support/cli.mjs";
import { createTopic } from "../support/kafka.mjs";
import { contents, findings, readTree } from "../support/pipeline.ts";
import { lacks } from "../support/services/availability.mjs";
import { condaEnv } from "../support/services/conda.mjs";

async function expectKnownFlags([command, ...args]) {
  const { stdout } = await run([command, "--help"]);
  for (const flag of args.filter((arg) => arg.startsWith("--"))) expect(stdout).toContain(`${flag.split("=")[0]} `);
}

test.skipIf(lacks("docker-compose", ["micromamba"]))(
  "docker-compose.yml is valid, pinned, health-checked and on loopback",
  async () => {
    const compose = join(await condaEnv("compose", ["docker-compose"]), "bin/docker-compose");
    const { services } = JSON.parse(
      execFileSync(compose, ["config", "--format", "json"], { cwd: ROOT, encoding: "utf8" }),
    );
    expect(Object.keys(services).sort()).toEqual(["consumer", "elasticsearch", "kafka", "kibana", "setup", "shipper"]);
    for (const { image, ports = [], healthcheck, command } of Object.values(services)) {
      if (image) expect([image, healthcheck.test[0]]).toEqual([expect.stringMatching(/:\d+\.\d+\.\d+$/), "CMD"]);
      else await expectKnownFlags(command);
      for (const port of ports) expect(port.host_ip).toBe("127.0.0.1");
    }
  },
);

test("the DaemonSet's flags exist", async () => {
  await expectKnownFlags(
    parse(readFileSync(join(ROOT, "examples/kubernetes/daemonset.yaml"), "utf8")).spec.template.spec.containers[0].args,
  );
});

test("the example rules are the defaults, and one more", () => {
  const example = loadRules(join(ROOT, "examples/alert-rules.yml"));
  expect({ ...example, repeats: example.repeats.slice(0, -1) }).toEqual(loadRules(undefined));
});

test.runIf(process.env.FLUENT_BIT && inject("kafkaBrokers"))(
  "the Fluent Bit at FLUENT_BIT, with the example's settings, gives the same findings",
  async () => {
    const brokers = inject("kafkaBrokers");
    const [topic, store] = [await createTopic(brokers, 3), join(scratch(), "s.db")];
    const env = {
      SPARK_LOGS: logsOf("hang-http-3.5"),
      STATE_DIR: scratch(),
      KAFKA_BROKERS: brokers,
      KAFKA_TOPIC: topic,
      HOSTNAME: "node1",
    };
    const shipper = spawn(process.env.FLUENT_BIT, ["-c", join(ROOT, "examples/shippers/fluent-bit.conf")], {
      env,
      stdio: "ignore",
    });
    const consumer = start(["consume", "--kafka", brokers, "--topic", topic, "--group", topic, "--store", store]);
    onTestFinished(() => void (shipper.kill(), consumer.stop()));
    const clean = findings(await readTree(treeOf("hang-http-3.5")));
    await until(async () => (expect(findings(await contents(new SqliteStore(store, false)))).toEqual(clean), true));
  },
);
