/** For tests that run side by side on one machine, each with units of its own. All that they see comes from the host. */
import { expect } from 'vitest';
import type { UnitSpec } from '../../src/crd/unit.ts';
import { objectNameFor } from '../../src/unit/object-names.ts';
import { etcdStore, unitManifest } from './cluster.ts';
import { eventually } from './eventually.ts';
import { useCluster } from './use-cluster.ts';

export const SLEEP = '[Service]\nExecStart=/bin/sleep infinity\n';

/** A Unit by its systemd name. It has proved itself as soon as it serves. */
export function unit(unitName: string, content: string, spec: Partial<UnitSpec> = {}) {
  return unitManifest(objectNameFor(unitName), {
    unitName,
    content,
    ...spec,
    update: { minReadySeconds: 0, ...spec.update },
  });
}

/** The settings of a unit that its trigger starts. */
export const beside = (trigger: string): Partial<UnitSpec> => ({
  desiredState: 'loaded',
  placement: { machineOf: [trigger] },
});

/** A service for a socket. It answers each connection with a word. */
export function answering(word: string) {
  const program = `import socket; s = socket.socket(fileno=3); [s.accept()[0].send(b'${word}') for _ in iter(int, 1)]`;
  return `[Service]\nExecStart=/usr/bin/python3 -Sc "${program}"\n`;
}

export function useOneHost() {
  const cluster = useCluster({ store: etcdStore(), machines: { a: {} } });
  const host = () => cluster.machines.a;
  const until = <T>(check: () => Promise<T>) => eventually(check, { intervalMs: 250 });
  return {
    cluster,
    host,
    until,
    /** Applies these Units together, and waits until all are Ready. */
    async launch(...manifests: string[]) {
      await cluster.apply(...manifests);
      await cluster.wait(...manifests.map((text) => /^ {2}name: (.*)$/m.exec(text)[1]));
    },
    /** Writes and starts a unit of the host's own. */
    async own(name: string, content: string) {
      await host().write(`/lib/systemd/system/${name}`, content);
      await host().systemctl('start', name);
    },
    /** Fails unless the unit is active. */
    async invocation(name: string) {
      const { ActiveState, InvocationID } = await host().show(name, 'ActiveState', 'InvocationID');
      expect(ActiveState, name).toBe('active');
      return InvocationID;
    },
    untilState: (name: string, state: string) =>
      until(async () => expect(await host().activeState(name), name).toBe(state)),
    lines: async (path: string) => ((await host().read(path)) ?? '').split('\n').filter(Boolean),
    /** What a port of the host's loopback answers, if anything. */
    ask: async (port: number) =>
      (await host().attempt('timeout', '10', 'bash', '-c', `cat </dev/tcp/127.0.0.1/${port}`)).stdout.trim(),
  };
}
