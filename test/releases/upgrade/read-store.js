// Prints the objects of FLOTILLA_STORE by kind, as the working tree's library decodes them.
// It is a program because the store is on the cluster's network, and one start costs less than a `get` for each kind.
import {
  AssignmentKind,
  decode,
  MachineKind,
  openBackend,
  RevisionKind,
  SourceKind,
  UnitKind,
} from '../../../dist/index.js';

const { store } = await openBackend({ store: process.env.FLOTILLA_STORE });
const objects = {};
for (const kind of [UnitKind, SourceKind, MachineKind, RevisionKind, AssignmentKind]) {
  const { name } = kind;
  const { items } = await store.list(name, {}, new AbortController().signal);
  objects[name] = items.map((item) => {
    const { valid, problem, object } = decode(kind, item);
    if (!valid) throw new Error(`${name} ${item.metadata.name} is invalid: ${problem}`);
    if (item.status && !object.status) throw new Error(`${name} ${item.metadata.name} has an invalid status`);
    return object;
  });
}
await store.close();
console.log(JSON.stringify(objects));
