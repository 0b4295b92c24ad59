import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Redactor } from "../ingest/redact.ts";
import { RUNS, scratch, sparktail } from "./support/cli.mjs";
import { line, pythonFailure } from "./support/logs.ts";
import { eventsOf, treeOf, writeTree } from "./support/pipeline.ts";

const redact = (text, patterns?) => new Redactor(patterns).redact(`${text}\n`, {}).slice(0, -1);

// «» marks the secret. Key shapes are put together here, so that no scanner takes this file for a leak.
const SECRETS = [
  "password=«hunter2» next",
  "spark.hadoop.fs.s3a.secret.key=«a/b+c==» spark.x=1",
  "spark.hadoop.fs.s3a.access.key -> «abc», x -> 1",
  "fs.azure.account.key.acct.blob.core.windows.net=«abc==»",
  "fs.azure.sas.box.acct.blob.core.windows.net=«sv2020»",
  "SPARKR_BACKEND_AUTH_SECRET=«0a1b»",
  "export AWS_SESSION_TOKEN='«a b c»'",
  '"-Dspark.ssl.keyStorePassword=«hunter2»" "-Xmx1g"',
  '{"apiKey": "«a\'b»", "user": "ann"}',
  "{'client_secret': '«abc»', 'user': 'ann'}",
  "db_passwd: «hunter2»",
  "Password: «hunter2»",
  "X-Api-Key: «abc»",
  "spark-submit --token «abc» --name x",
  "(spark.my.token,«abc»)",
  "[('spark.my.token', '«abc»'), ('a', 'b')]",
  '.option("password", "«hunter2»")',
  "CREATE USER ann PASSWORD '«hunter2»'",
  "password = «пароль»",
  "password=«it's\\x» next",
  "Authorization: «Bearer abc.def»",
  "{'Authorization': '«Basic YTpi»'}",
  "Proxy-Authorization: «Basic YTpi»",
  "https://ann:«p@ss»@host:5432/db",
  "jdbc:postgresql://h/db?user=ann&password=«hunter2»&ssl=true",
  "jdbc:sqlserver://h;user=ann;pwd=«hunter2»;db=x",
  "jdbc:oracle:thin:ann/«hunter2»@h:1521",
  "DefaultEndpointsProtocol=https;AccountKey=«abc==»;EndpointSuffix=core",
  "https://b.s3.amazonaws.com/k?X-Amz-Credential=«abc»&X-Amz-Signature=«0a1b»&x=1",
  "https://a.blob.core.windows.net/c?sv=2020&sig=«a%2Fb» failed",
  "https://hooks.slack.com/services/«T0/B0/abc»",
  `id «AKIA${"A".repeat(16)}» used`,
  `«ghp_${"a".repeat(36)}»`,
  `«dapi${"0".repeat(32)}»`,
  `key «sk-${"a".repeat(40)}»`,
  `«eyJ${"a".repeat(12)}.eyJ${"b".repeat(12)}.c-d»`,
];
const masked = (sample) => sample.replaceAll(/«.*?»/g, "[REDACTED]");
const plain = (sample) => sample.replaceAll(/[«»]/g, "");

test.each(SECRETS)("%s", (sample) => {
  expect(redact(plain(sample))).toBe(masked(sample));
  expect(redact(masked(sample))).toBe(masked(sample));
});

test.each(SECRETS)("inside a JSON record: %s", (sample) => {
  const json = (text) => JSON.stringify({ msg: `before\n${text}\nafter`, n: 1 });
  expect(redact(json(plain(sample)))).toBe(json(masked(sample)));
});

test.each([
  "org.apache.hadoop.security.token.SecretManager$InvalidToken: token can't be found in cache",
  "25/06/01 10:00:01 INFO HadoopDelegationToken: Obtaining one for ann",
  '  File "/app/token.py", line 3 in get_token',
  "\tat com.acme.Password.check(Password.java:12)",
  "partition key=7, max_tokens=100, the password is wrong",
  "spark.authenticate.secret=*********(redacted) password=null PWD=/home/ann",
  "spark://CoarseGrainedScheduler@127.0.0.1:45699 abfss://box@acct.dfs.core.windows.net/x http://h:8080/a@b",
  "Driver commanded a shutdown of task-result-getter-0123456789012345678",
  '{"ts":"x","context":{"has_secret":true,"credentials":{"user":"ann"}}}',
])("leaves %s", (text) => expect(redact(text)).toBe(text));

test("wherever in a read it falls", () => {
  for (const sample of SECRETS) {
    for (let shift = 0; shift < 4; shift++) {
      const before = `${"é€".slice(0, shift % 3)}${"-".repeat(shift)}key\n`;
      expect(redact(`${before}${plain(sample)}\n${plain(sample)}`)).toBe(
        `${before}${masked(sample)}\n${masked(sample)}`,
      );
    }
  }
});

test("a JSON number stays JSON", () =>
  expect(redact('{"password":1234,"n":1}')).toBe('{"password":"[REDACTED]","n":1}'));

test("leaves the corpus as it is", () => {
  for (const text of RUNS.flatMap((run) => Object.values(treeOf(run))))
    expect(new Redactor().redact(text, {}) === text).toBe(true);
});

test("private keys, over several lines and reads, or on one", () => {
  const [begin, end] = ["BEGIN", "END"].map((word) => `-----${word} RSA PRIVATE KEY-----`);
  const body = "MIIEowIBAAKCAQEA".repeat(4);
  const state = {};
  const lines = [`key: ${begin}`, body, line(1, "A", "between").trim(), "Zm9v==", end, body];
  expect(lines.map((each) => new Redactor().redact(`${each}\n`, state).trim())).toEqual([
    lines[0],
    "[REDACTED]",
    lines[2],
    "[REDACTED]",
    end,
    body,
  ]);
  expect(redact(`${begin}\\n${body}\\n${end} after`)).toBe(`${begin}[REDACTED]${end} after`);
});

test("the user's patterns mask their group, or else all", () => {
  expect(redact("ssn 123-45-6789 of emp=77", [String.raw`\d{3}-\d\d-\d{4}`, String.raw`emp=(\d+)`])).toBe(
    "ssn [REDACTED] of emp=[REDACTED]",
  );
});

test("a fingerprint is the same with a secret in the message", async () => {
  const [[clean], [secret]] = await Promise.all(
    ["ValueError: x", "ValueError: password=hunter2"].map((error) => eventsOf(pythonFailure(1, 1, { error }))),
  );
  expect([secret["stack.fingerprint"], secret["error.message"]]).toEqual([
    clean["stack.fingerprint"],
    "password=[REDACTED]",
  ]);
});

test("no byte of the store has a secret: not in a checkpoint, a split line or an unfinished one", async () => {
  const at = "2025-06-01T10:00:01.123456789Z stderr";
  const logs = writeTree({
    "open.log": `${line(1, "A", "password=hunter2")}${line(2, "A", "token=hunter2").trim()}`,
    "split.log": `${at} P 25/06/01 10:00:01 INFO A: pass\n${at} P word=hun\n${at} F ter2\n${at} P a secret=hunter2 b\n`,
  });
  const store = join(scratch(), "s.db");
  await sparktail("ingest", logs, "--store", store);
  expect(readFileSync(store, "latin1")).toContain("[REDACTED]");
  expect(readFileSync(store, "latin1")).not.toMatch(/hunter2|ter2/);
});
