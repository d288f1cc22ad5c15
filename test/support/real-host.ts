import { readFileSync } from 'node:fs';
import { systemClock } from '../../src/runtime/clock.ts';
import { type HostOptions, openHost } from '../../src/systemd/open-host.ts';
import type { TestHost } from './testhost.ts';
import { testContext } from './virtual-clock.ts';

/** The real adapter in this process, driving a test host from outside, as an agent in a container does. */
export function openTestHost({ hostname }: TestHost, options?: HostOptions) {
  const pid = readFileSync(`${process.env.TESTHOST_STATE ?? '/run/testhost'}/${hostname}/pid`, 'utf8').trim();
  return openHost({ user: false, ...options, hostRoot: `/proc/${pid}/root` }, testContext(systemClock));
}
