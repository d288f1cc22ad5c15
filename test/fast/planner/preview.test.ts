import { expect, test } from 'vitest';
import { AssignmentKind } from '../../../src/crd/assignment.ts';
import { draft } from '../../../src/crd/resource.ts';
import { RevisionKind } from '../../../src/crd/revision.ts';
import { preview } from '../../../src/planner/preview/preview.ts';
import { compileUnit } from '../../../src/unit/compile.ts';
import { SERVICE, unitDraft } from '../../support/objects.ts';
import { machineObjects, stored } from '../../support/planned-cluster.ts';

const EDITED = `${SERVICE}Nice=1\n`;
const JOB = '[Service]\nType=oneshot\nExecStart=/bin/true\n';
const web = (spec) => unitDraft('web.service', spec);

/** What `plan` says of an edit. `runs` is the spec that the process was started from. */
function actionsOf(before, edit, { activeState = 'active', runs = before } = {}) {
  const [installed, running] = [before, runs].map((spec) => compileUnit(web(spec)));
  const { desiredState = 'launched' } = before;
  const spec = { machine: 'a', unit: 'web', unitName: 'web.service', desiredState, onMachineLoss: 'move' };
  const staged = runs !== before || undefined;
  const assignment = stored(
    draft(AssignmentKind, { name: 'web.0' }, { ...spec, revision: installed.revisionName, staged }),
  );
  const status = { observedGeneration: assignment.metadata.generation, bootID: 'boot', outcome: 'Ready', activeState };
  const objects = [
    ...machineObjects('a'),
    stored(web(before)),
    ...[installed, running].map(({ revisionName, revision }) =>
      stored(draft(RevisionKind, { name: revisionName }, revision)),
    ),
    { ...assignment, status: { ...status, revision: running.revisionName } },
  ];
  return preview(objects, { put: [web({ ...before, ...edit })] }).changes.map(({ action }) => action);
}

const loaded = { desiredState: 'loaded' };
const manual = { update: { strategy: 'manual' } };

test.each([
  ['a new setting restarts', {}, { content: EDITED }, {}, 'restart'],
  ['a comment does not', {}, { content: `# note\n${SERVICE}` }, {}, 'update'],
  ['a staged revision does not', manual, { content: EDITED }, {}, 'update'],
  ['giving up the staging does', { ...manual, content: EDITED }, { update: {} }, { runs: {} }, 'restart'],
  ['a service that its trigger started restarts', loaded, { content: EDITED }, {}, 'restart'],
  ['one that is idle does not', loaded, { content: EDITED }, { activeState: 'inactive' }, 'update'],
  ['a triggered job is left to finish', { ...loaded, content: JOB }, { content: `${JOB}Nice=1\n` }, {}, 'update'],
])('%s', (_, before, edit, host, action) => {
  expect(actionsOf(before, edit, host)).toEqual([action]);
});
