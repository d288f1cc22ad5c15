import type { Port } from './network.ts';
import { TestHost } from './testhost.ts';

export const AGENT_UNIT = 'flotilla-agent.service';

export interface AgentSetup {
  program: readonly string[];
  /** Everything after `flotilla agent --name NAME`. */
  flags: readonly string[];
  env: Record<string, string>;
  /** Outside the host, so that it outlives a power cut. */
  logFile: string;
}

/** A test host whose agent is a system service. It starts at boot, and stays dead when a test kills it. */
export class ClusterMachine extends TestHost {
  /** The Machine's name. */
  readonly name: string;
  readonly port: Port;

  constructor(name: string, port: Port, binds: readonly string[]) {
    super({ prefix: name, netns: port.netns, binds });
    this.name = name;
    this.port = port;
  }

  /** Takes effect when the agent next starts. */
  async installAgent({ program, flags, env, logFile }: AgentSetup): Promise<void> {
    const command = [...program, 'agent', '--name', this.name, ...flags];
    const unit = [
      '[Unit]',
      'After=dbus.service',
      'StartLimitIntervalSec=0',
      '[Service]',
      `ExecStart=${command.map(quoted).join(' ')}`,
      ...Object.entries(env).map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`),
      `StandardOutput=append:${logFile}`,
      '[Install]',
      'WantedBy=multi-user.target',
    ];
    await this.write(`/etc/systemd/system/${AGENT_UNIT}`, `${unit.join('\n')}\n`);
    await this.systemctl('enable', AGENT_UNIT);
  }

  async startAgent(): Promise<void> {
    await this.systemctl('start', AGENT_UNIT);
  }

  /** Sends SIGTERM and waits for the exit. */
  async stopAgent(): Promise<void> {
    await this.systemctl('stop', AGENT_UNIT);
  }

  /** Sends SIGKILL and waits for the exit. */
  async killAgent(): Promise<void> {
    await this.signalAgent('SIGKILL');
    await this.stopAgent();
  }

  async signalAgent(signal: NodeJS.Signals): Promise<void> {
    await this.systemctl('kill', `--signal=${signal}`, AGENT_UNIT);
  }
}

function quoted(word: string): string {
  return JSON.stringify(word.replaceAll('%', '%%'));
}
