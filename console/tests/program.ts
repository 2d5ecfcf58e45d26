import { execFile, spawn, type ChildProcess } from "node:child_process";
import { basename, dirname, join, resolve } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = resolve(dirname(fileURLToPath(import.meta.url)), "../..");

/** The path of one of Sonde's programs. */
export function built(name: string): string {
  return resolve(process.env.SONDE_BIN ?? join(root, "build/bin"), name);
}

/** Runs a command to its end and gives what it printed. A failure has its standard error. */
export async function outputOf(command: string, args: string[], env = {}): Promise<string> {
  const { stdout } = await promisify(execFile)(command, args, { env: { ...process.env, ...env } });
  return stdout;
}

/** A process that runs beside a test. */
export class Program {
  output = "";
  private readonly child: ChildProcess;
  private readonly closed: Promise<void>;
  private running = true;

  constructor(
    private readonly command: string,
    args: string[],
  ) {
    this.child = spawn(command, args, { stdio: ["ignore", "pipe", "pipe"] });
    const keep = (text: unknown) => (this.output += String(text));
    this.child.stdout?.on("data", keep);
    this.child.stderr?.on("data", keep);
    this.child.on("error", keep);
    this.closed = new Promise((done) =>
      this.child.on("close", () => {
        this.running = false;
        done();
      }),
    );
  }

  get name(): string {
    return basename(this.command);
  }

  get pid(): number {
    if (this.child.pid === undefined) throw new Error(`cannot start ${this.command}`);
    return this.child.pid;
  }

  /** Waits until `probe` gives something, and fails with the program's output if it ends first. */
  async until<T>(probe: () => T | Promise<T>): Promise<NonNullable<T>> {
    while (this.running) {
      const found = await probe();
      if (found) return found;
      await pause(50);
    }
    throw new Error(`${this.command} has ended:\n${this.output}`);
  }

  async stop(): Promise<void> {
    this.child.kill();
    await this.closed;
  }
}
