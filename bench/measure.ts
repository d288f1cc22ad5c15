import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { Agent, request } from 'node:http';

/** Milliseconds since the epoch, with fractions, to compare with what `date` prints in a service. */
export function now(): number {
  return performance.timeOrigin + performance.now();
}

export async function timed(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[Math.floor((sorted.length - 1) / 2)] + sorted[Math.floor(sorted.length / 2)]) / 2;
}

export function numbered(stem: string, count: number): string[] {
  return Array.from({ length: count }, (_, index) => `${stem}-${index + 1}`);
}

export async function inParallel<T>(items: readonly T[], workers: number, work: (item: T) => Promise<unknown>) {
  const queue = items.values();
  const worker = async () => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: workers }, worker));
}

/** CPU time of a process's living threads. */
export function cpuMs(pid: number): number {
  const threads = readdirSync(`/proc/${pid}/task`);
  const nanoseconds = threads.map((id) =>
    Number.parseInt(readFileSync(`/proc/${pid}/task/${id}/schedstat`, 'utf8'), 10),
  );
  return sum(nanoseconds) / 1e6;
}

const REPORT_USAGE = `data:text/javascript,import{writeSync}from'node:fs';process.on('exit',()=>writeSync(3,JSON.stringify(process.resourceUsage())))`;

/** Runs Node to its end, whatever its exit code, and gives what it printed and used. */
export function usageOf(args: readonly string[], input?: string) {
  const start = performance.now();
  const { status, stdout, stderr, output } = spawnSync(process.execPath, ['--import', REPORT_USAGE, ...args], {
    input,
    encoding: 'utf8',
    maxBuffer: 2 ** 29,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  const seconds = (performance.now() - start) / 1000;
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(output[3] || '{}');
  return { status, stdout, stderr, seconds, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, mebibytes: maxRSS / 1024 };
}

/** `VmRSS` is resident memory now, and `VmHWM` its peak. */
export function mebibytes(procStatus: string, field: 'VmRSS' | 'VmHWM'): number {
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(procStatus)?.[1]) / 1024;
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

const agent = new Agent({ keepAlive: true });

/** A request to a loopback port that must succeed. Every system is submitted to through this. */
export function http(to: number | string, method: string, path: string, body?: unknown): Promise<string> {
  const headers = { 'content-type': 'application/json' };
  return new Promise((resolve, reject) => {
    const options = {
      ...(typeof to === 'string' ? { socketPath: to } : { host: '127.0.0.1', port: to }),
      method,
      path,
      headers,
      agent,
      timeout: 60_000,
    };
    const outgoing = request(options, async (response) => {
      const text = (await response.toArray()).join('');
      if (Number(response.statusCode) < 300) resolve(text);
      else reject(new Error(`${method} ${path}: ${response.statusCode} ${text}`));
    });
    outgoing.on('error', reject).on('timeout', () => outgoing.destroy(new Error(`${method} ${path} timed out`)));
    outgoing.end(JSON.stringify(body));
  });
}
