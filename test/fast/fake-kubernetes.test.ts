import { systemClock } from '../../src/runtime/clock.ts';
import { FakeKubernetes } from '../support/fake-kubernetes.ts';
import { nodeContract } from '../support/node-contract.ts';

const kubernetes = new FakeKubernetes();

nodeContract({
  open: () => kubernetes.seenBy(systemClock),
  putNode: (name, facts) => kubernetes.putNode(name, facts),
  putPod: (name, pod) => kubernetes.pods.set(name, pod),
  putConfigMap: (name, data) => kubernetes.putConfigMap(name, data),
});
