// Fluent Bit and rsyslog, each set up to join multi-line records and to parse time, level and logger.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scratch } from "../test/support/cli.mjs";
import { which } from "../test/support/services/availability.mjs";
import { RECORD_START } from "./loads.mjs";
import { cpuOf, memoryOf } from "./measure.mjs";

const GLOBS = ["*/driver.log", "*/*/std*"];

function fluentBit(folder, { hostname, port }, index, home) {
  const start = RECORD_START.slice(1).replace('"', "\\x22");
  writeFileSync(
    join(home, "parsers.conf"),
    String.raw`[MULTILINE_PARSER]
    name spark
    type regex
    flush_timeout 500
    rule "start_state" "/^${start}/" "more"
    rule "more" "/^(?!${start})/" "more"
[PARSER]
    name spark
    format regex
    regex /\A(?<time>\d\d.\d\d.\d\d \d\d:\d\d:\d\d) (?<level>[A-Z]+) (?<logger>[^ ]+): (?<message>.*)/m
    time_key time
    time_format %y/%m/%d %H:%M:%S
`,
  );
  writeFileSync(
    join(home, "main.conf"),
    `[SERVICE]
    flush 0.2
    log_level error
    parsers_file ${join(home, "parsers.conf")}
[INPUT]
    name tail
    path ${GLOBS.map((glob) => join(folder, glob)).join()}
    path_key path
    read_from_head on
    buffer_chunk_size 256k
    buffer_max_size 2m
    mem_buf_limit 50m
    multiline.parser spark
[FILTER]
    name parser
    match *
    key_name log
    parser spark
    reserve_data on
[OUTPUT]
    name es
    match *
    host ${hostname}
    port ${port}
    index ${index}
    suppress_type_name on
    buffer_size false
    retry_limit no_limits
`,
  );
  return [process.env.FLUENT_BIT, "-q", "-c", join(home, "main.conf")];
}

function rsyslog(folder, { hostname, port }, index, home) {
  writeFileSync(
    join(home, "main.conf"),
    `global(workDirectory="${home}" maxMessageSize="2m" parser.escapeControlCharactersOnReceive="off")
module(load="imfile" timeoutGranularity="1")
module(load="omelasticsearch")
main_queue(queue.size="50000" queue.dequeueBatchSize="4096" queue.timeoutEnqueue="600000")
template(name="doc" type="list" option.jsonf="on") {
  property(outname="time" name="msg" position.from="1" position.to="17" format="jsonf")
  property(outname="level" name="msg" field.delimiter="32" field.number="3" format="jsonf")
  property(outname="logger" name="msg" field.delimiter="32" field.number="4" format="jsonf")
  property(outname="message" name="msg" format="jsonf")
}
${GLOBS.map((glob) => `input(type="imfile" file="${join(folder, glob)}" tag="spark" readTimeout="1" escapeLF="off" startmsg.regex="${RECORD_START.replace('"', '\\"')}")`).join("\n")}
action(type="omelasticsearch" server="${hostname}" serverport="${port}" searchIndex="${index}" searchType="" template="doc" bulkmode="on" maxbytes="8m" action.resumeRetryCount="-1")
`,
  );
  return ["rsyslogd", "-n", "-f", join(home, "main.conf"), "-i", join(home, "pid")];
}

export const PEERS = {
  ...(process.env.FLUENT_BIT && { "Fluent Bit": fluentBit }),
  ...(which("rsyslogd") && { rsyslog }),
};

/** Runs a peer until `delivered()` has reached the load's number of records, but for files' last ones, which peers keep. */
export async function timePeer(name, { folder, starts }, url, index, delivered) {
  const [program, ...args] = PEERS[name](folder, new URL(url), index, scratch());
  const started = performance.now();
  const child = spawn(program, args, { stdio: "ignore" });
  try {
    for (let count = 0, movedAt = Date.now(); count < 0.999 * starts; await sleep(100)) {
      const now = await delivered();
      if (now > count) [count, movedAt] = [now, Date.now()];
      if (Date.now() - movedAt > 60_000) throw new Error(`${name} delivered ${count} of ${starts} records`);
    }
    return { cpu: cpuOf(child.pid), wall: (performance.now() - started) / 1000, memory: memoryOf(child.pid) };
  } finally {
    child.kill("SIGKILL");
    await once(child, "exit");
  }
}
