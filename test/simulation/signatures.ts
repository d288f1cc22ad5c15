/** Stands in for ssh-keygen, which cannot run on virtual time. The payload is the real one. */
import { sha256 } from '../../src/crd/json.ts';
import type { RevisionSpec } from '../../src/crd/revision.ts';
import { revisionPayload } from '../../src/signing/payload.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import type { SimulatedMachine } from './world.ts';

const CHECK_MS = 40;

const signatureOver = (payload: string) => sha256(`the release key\n${payload}`);

export function signatureFor({ metadata, spec }) {
  // Only the Revision of a signed Unit holds all that a signature covers.
  const { revision } = compileUnit({ metadata, spec: { ...spec, signature: 'to come' } });
  return signatureOver(revisionPayload(revision));
}

/** `AgentSettings.verify`, for the agent that the machine runs now. */
export async function verifyOn({ agent, version }: SimulatedMachine, revision: RevisionSpec) {
  await new Promise<void>((resolve) => agent.context.clock.after(CHECK_MS, resolve));
  if (!revision.signed) return 'it is not signed';
  const matches = revision.signed.signature === signatureOver(version.revisionPayload(revision));
  return matches ? undefined : 'its signature does not match';
}
