import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { createServer, type AddressInfo } from "node:net";
import { join } from "node:path";
import type { Fleet } from "./fleet";
import { outputOf } from "./program";

export const NGINX = "/usr/sbin/nginx";

async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Puts the controller behind nginx as docs/agent.md says, and gives the console's address. */
export async function startNginx(fleet: Fleet, path: string): Promise<string> {
  const file = (name: string) => join(fleet.folder, name);
  await outputOf("openssl", [
    ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"],
    ...["-subj", "/CN=front", "-keyout", file("front.key"), "-out", file("front.pem")],
  ]);
  const port = await freePort();
  writeFileSync(
    file("nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off;
      client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
      uwsgi_temp_path .; scgi_temp_path .;
      server {
        listen 127.0.0.1:${port} ssl; ssl_certificate front.pem; ssl_certificate_key front.key;
        location / { return 404; }
        location ${path} {
          proxy_pass ${fleet.url.replace("http:", "https:")};
          proxy_ssl_protocols TLSv1.2 TLSv1.3;
          proxy_http_version 1.1;
          proxy_set_header Upgrade $http_upgrade;
          proxy_set_header Connection $http_connection;
        }
      }
    }`,
  );
  const args = ["-e", "stderr", "-p", fleet.folder, "-c", file("nginx.conf")];
  // It writes this file once it listens.
  await fleet.start(NGINX, args).until(() => existsSync(file("nginx.pid")));
  return `https://127.0.0.1:${port}${path}`;
}
