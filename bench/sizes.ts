export const FULL = {
  singles: 20,
  burst: 300,
  idleSeconds: 60,
  dense: 1000,
  probes: { units: 100, settleSeconds: 30, seconds: 60 },
  artifactMiB: 1024,
  commandRuns: 20,
  planMachines: 5000,
  shape: 10_000,
  million: { machines: 10_000, instances: 1_000_000 },
  agents: { machines: 1000, instances: 50_000 },
  etcd: { machines: 2000, instances: 200_000 },
  served: 1000,
  kubernetes: { machines: 200, instances: 5000 },
};
export type Sizes = typeof FULL;

export const SMALL: Sizes = {
  singles: 3,
  burst: 12,
  idleSeconds: 3,
  dense: 30,
  probes: { units: 5, settleSeconds: 0, seconds: 20 },
  artifactMiB: 32,
  commandRuns: 3,
  planMachines: 500,
  shape: 1000,
  million: { machines: 500, instances: 10_000 },
  agents: { machines: 20, instances: 500 },
  etcd: { machines: 20, instances: 500 },
  served: 20,
  kubernetes: { machines: 10, instances: 100 },
};
