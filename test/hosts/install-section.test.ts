import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { managedFiles } from '../../src/controllers/agent/files/layout.ts';
import type { UnitRecord } from '../../src/controllers/agent/state/records.ts';
import type { Folders } from '../../src/systemd/host.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import { templateOf } from '../../src/unit/name.ts';
import { canRunHosts } from '../support/scenario.ts';
import { TestHost } from '../support/testhost.ts';

const FOLDER = '/run/systemd/system';

describe.runIf(canRunHosts())('[Install]', () => {
  const host = new TestHost({ prefix: 'install' });
  beforeAll(() => host.powerOn());
  afterAll(() => host.down());

  test.each([
    ['a.service', 'WantedBy=x.target y.service\nRequiredBy=%p.target\nAlias=b.service'],
    ['a.service', 'WantedBy=x.target\nAlias=b.service\nWantedBy=\nAlias=\nWantedBy="y.target"'],
    ['a@1.service', 'Alias=b@.service c@%i.service\nWantedBy=x@.target y@%i.target'],
    ['a@1.service', 'WantedBy=x.target\nAlias=b@2.service'],
    ['a.service', 'WantedBy=x.target\nAlias=b.socket'],
  ])('of %s makes the links that `systemctl enable` does: %j', async (unitName, lines) => {
    const revision = { unitName: templateOf(unitName) ?? unitName, content: `[Install]\n${lines}\n` };
    await host.write(`${FOLDER}/${revision.unitName}`, revision.content);
    await host.attempt('systemctl', 'enable', '--runtime', '--no-reload', unitName);
    const theirs = await host.sh(`find ${FOLDER} -type l; rm -r ${FOLDER}/*`);

    const record = { revision, assignment: { spec: { unitName, desiredState: 'launched' } } } as UnitRecord;
    const ours = managedFiles(record, { folders: { runtimeUnits: FOLDER } as Folders, user: false });
    expect(ours.flatMap(({ type, path }) => (type === 'link' ? path : [])).sort()).toEqual(theirs.split('\n').sort());
  });

  test.each([
    [{}, 'Also=a.socket', 'line 2: Also="a.socket" has no effect'],
    [{}, 'Alias=b@.service', 'only a template'],
    [{ unitName: 'a@.service', replicas: 2 }, 'Alias=b.service', 'such as b@.service'],
    [{ unitName: 'a.mount' }, 'Alias=b.mount', 'a mount can have no alias'],
    [{ unitName: 'a@.service' }, 'DefaultInstance=x', 'spec.instances'],
    [{}, 'WantedBy=%H.target', 'only the specifiers'],
    [{ desiredState: 'loaded' as const }, 'RequiredBy=b.service', 'only loaded'],
    [{}, 'WantedBy=multi-user.target\n[Service]\nType=oneshot', 'RemainAfterExit=yes'],
  ])('says what has no effect: %j %j', (spec, lines, warning) => {
    const unit = { metadata: { name: 'a' }, spec: { ...spec, content: `[Install]\n${lines}\n` } };
    expect(compileUnit(unit).warnings).toEqual([expect.stringContaining(warning)]);
  });
});
