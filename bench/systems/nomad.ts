import { chmodSync, copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually } from '../../test/support/eventually.ts';
import { freePort } from '../../test/support/ports.ts';
import { Process } from '../../test/support/process.ts';
import { tool } from '../../test/support/tools.ts';
import { http } from '../measure.ts';
import { bareWorkers, type Defer, type System } from './system.ts';

/** As `nobody`, raw_exec needs no cgroup controllers. */
const AS_NOBODY = ['setpriv', '--reuid=nobody', '--regid=nogroup', '--clear-groups', '--pdeathsig=KILL'];

/** One server, and a client with the raw_exec driver on each worker. It calls no outside service. */
export async function startNomad(defer: Defer): Promise<System> {
  const { folder, service, workers } = await bareWorkers(defer);
  // A copy, because `nobody` may not be able to reach the original.
  const nomad = join(folder, 'nomad');
  copyFileSync(tool('nomad'), nomad);

  const configure = async (name: string, dataDir: string, role: object) => {
    const ports = { http: await freePort(), rpc: await freePort(), serf: await freePort() };
    const config = {
      name,
      data_dir: dataDir,
      bind_addr: '127.0.0.1',
      advertise: { http: '127.0.0.1', rpc: '127.0.0.1', serf: '127.0.0.1' },
      ports,
      disable_update_check: true,
      consul: { auto_advertise: false, server_auto_join: false, client_auto_join: false },
      ...role,
    };
    const file = join(folder, `${name}.json`);
    writeFileSync(file, JSON.stringify(config));
    return { ports, command: [...AS_NOBODY, nomad, 'agent', `-config=${file}`] };
  };

  const dataDir = join(folder, 'server');
  mkdirSync(dataDir);
  chmodSync(dataDir, 0o777);
  const { ports, command } = await configure('server', dataDir, {
    server: { enabled: true, bootstrap_expect: 1, default_scheduler_config: { scheduler_algorithm: 'spread' } },
  });
  const server = new Process(command, { cwd: folder });
  defer(() => server.stop('SIGKILL'));
  await eventually(async () => !server.running || (await http(ports.http, 'GET', '/v1/status/leader')).includes(':'));
  if (!server.running) throw new Error(`Nomad exited:\n${server.stdout}${server.stderr}`);

  for (const worker of workers) {
    const client = await configure(worker.hostname, '/var/tmp/nomad', {
      client: {
        enabled: true,
        servers: [`127.0.0.1:${ports.rpc}`],
        network_interface: 'lo',
        cpu_total_compute: 100_000,
        memory_total_mb: 100_000,
        disk_total_mb: 1_000_000,
        disk_free_mb: 1_000_000,
        gc_max_allocs: 10_000,
        options: {
          'fingerprint.denylist': 'env_aws,env_gce,env_azure,env_digitalocean,consul,vault',
          'driver.raw_exec.enable': '1',
        },
      },
    });
    await worker.exec('systemd-run', '--property=TasksMax=infinity', '--property=LimitNOFILE=16384', ...client.command);
  }
  await eventually(async () => {
    const nodes: { Status: string }[] = JSON.parse(await http(ports.http, 'GET', '/v1/nodes'));
    return nodes.filter((node) => node.Status === 'ready').length === workers.length;
  });

  const job = (name: string) => {
    const task = {
      Name: 'service',
      Driver: 'raw_exec',
      Config: { command: service.script, args: [name] },
      Resources: { CPU: 1, MemoryMB: 10 },
      LogConfig: { Disabled: true },
    };
    return { ID: name, Type: 'service', TaskGroups: [{ Name: 'service', Tasks: [task] }] };
  };
  return {
    service,
    workers,
    control: { server: server.pid },
    submit: (name) => http(ports.http, 'PUT', '/v1/jobs', { Job: job(name) }),
  };
}
