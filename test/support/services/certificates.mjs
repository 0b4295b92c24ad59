import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { HOST } from "./ports.mjs";
import { run } from "./run.mjs";

/** Writes a new CA into `folder`, and a loopback server certificate signed by it. All are PEM. */
export async function createCertificates(folder) {
  const openssl = (command) => run("openssl", command.split(" "), { cwd: folder });
  const newKey = "-newkey rsa:2048 -nodes";

  await writeFile(join(folder, "server.ext"), `subjectAltName=IP:${HOST},DNS:localhost\n`);
  await openssl(`req -x509 ${newKey} -days 30 -subj /CN=sparktail-test-ca -keyout ca.key -out ca.crt`);
  await openssl(`req ${newKey} -subj /CN=localhost -keyout server.key -out server.csr`);
  await openssl(
    "x509 -req -in server.csr -days 30 -CA ca.crt -CAkey ca.key -set_serial 1 -extfile server.ext -out server.crt",
  );
  return { caFile: join(folder, "ca.crt"), certFile: join(folder, "server.crt"), keyFile: join(folder, "server.key") };
}
