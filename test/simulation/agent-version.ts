import { Agent, type AgentOptions } from '../../src/controllers/agent/agent.ts';
import { revisionPayload } from '../../src/signing/payload.ts';

/** The program that is installed on a simulated machine. */
export interface AgentVersion {
  readonly name: string;
  readonly createAgent: (options: AgentOptions) => Pick<Agent, 'run'>;
  /** What this version takes a signature to be made over. */
  readonly revisionPayload: typeof revisionPayload;
}

export const CURRENT: AgentVersion = {
  name: 'the working tree',
  createAgent: (options) => new Agent(options),
  revisionPayload,
};
