/** What somebody can do who may write to the store but has no key. An operator undoes it after a time. */
import { isRetired } from '../../src/crd/assignment.ts';
import { draft } from '../../src/crd/resource.ts';
import { RevisionKind, revisionName } from '../../src/crd/revision.ts';
import { compileUnit } from '../../src/unit/compile.ts';
import type { Event } from './faults.ts';
import type { Story } from './story.ts';
import { isJob, service, UNIT_NAMES, WEB } from './workload.ts';

const forgedContent = (story: Story) => ({ content: service(`${story.nextVersion()}-forged`) });
const forgedFiles = (story: Story) => ({ files: { 'disk.env': `FORGED=${story.nextVersion()}\n` } });
const forgery = (story: Story) => story.pick([forgedContent, forgedContent, forgedFiles])(story);

const tamperWithUnit: Event = (story) => {
  const { world, author } = story;
  const name = story.pick(UNIT_NAMES.filter((each) => !isJob(each)));
  return story.fault(name, 'is tampered with', () => {
    void world.editUnit(name, { ...forgery(story), ...story.pick([{}, { signature: undefined }]) });
    return () => void world.editUnit(name, author.latest(name));
  });
};

/** Takes the name of a new version's Revision before the scheduler can. That halts the rollout, so it takes another. */
const tamperWithRevision: Event = (story) => {
  const { world, author } = story;
  const name = story.pick([WEB, 'log.service', 'queue@.service']);
  const publish = () => void world.editUnit(name, author.revise(name, service(story.nextVersion())));
  return story.fault(name, 'gets a new version whose Revision is forged', () => {
    publish();
    const genuine = compileUnit(world.unit(name));
    void world.apply(draft(RevisionKind, { name: genuine.revisionName }, { ...genuine.revision, ...forgery(story) }));
    return publish;
  });
};

/** The scheduler undoes this one. */
const tamperWithAssignment: Event = async (story) => {
  const { world } = story;
  const revisionOf = ({ spec }) => world.store.peek('Revision', spec.revision)?.spec;
  const live = world.assignments().filter((each) => !isRetired(each) && !isJob(each.spec.unitName) && revisionOf(each));
  const target = story.pick(live.filter(({ spec }) => story.strict.has(spec.machine)));
  if (!target) return undefined;
  const forged = { ...revisionOf(target), ...forgery(story), ...story.pick([{}, { signed: undefined }]) };
  await world.apply(draft(RevisionKind, { name: revisionName(forged) }, forged));
  const fields = story.pick([
    { revision: revisionName(forged) },
    { revision: story.pick(live).spec.revision },
    { persistent: !target.spec.persistent, restart: 'forged' },
  ]);
  await world.edit('Assignment', target.metadata.name, ({ spec }) => ({ spec: { ...spec, ...fields } }));
  // The agent rejects it, and that fails a rollout that is under way.
  story.harmed.add(revisionOf(target).unitName);
  return `the Assignment ${target.metadata.name} is given ${JSON.stringify(fields)}`;
};

export const TAMPERING: Event[] = [tamperWithUnit, tamperWithRevision, tamperWithAssignment, tamperWithAssignment];
