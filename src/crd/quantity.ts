import { z } from './zod.ts';

const CPU = /^([0-9]{1,9}(?:\.[0-9]{1,3})?)(m?)$/;
const SIZE = /^([0-9]{1,16}(?:\.[0-9]{1,3})?)(k|M|G|T|Ki|Mi|Gi|Ti)?$/;
const BYTES: Record<string, number> = {
  k: 1e3,
  M: 1e6,
  G: 1e9,
  T: 1e12,
  Ki: 2 ** 10,
  Mi: 2 ** 20,
  Gi: 2 ** 30,
  Ti: 2 ** 40,
};

const size = z.union([z.int().min(0), z.string().max(24).regex(SIZE, 'must be bytes, such as 128Mi, 2Gi or 500M')]);

export const quantities = z.object({
  cpu: z
    .union([z.int().min(0), z.string().max(16).regex(CPU, 'must be cores, such as 2, "0.5" or 250m')])
    .optional()
    .describe('Cores, such as 2, "0.5" or 250m.'),
  memory: size.optional().describe('Bytes, such as 128Mi, 2Gi or 500M.'),
  disk: size.optional().describe('Bytes of the file system that holds /var/lib/flotilla.'),
});
export type Quantities = z.infer<typeof quantities>;

export const amounts = z.object({
  cpuMillis: z.int().min(0).describe('Thousandths of a core.'),
  memoryBytes: z.int().min(0).describe('Bytes of memory.'),
  diskBytes: z.int().min(0).optional().describe('Bytes of disk.'),
});
export type Amounts = z.infer<typeof amounts>;

export function toAmounts({ cpu = 0, memory = 0, disk }: Quantities = {}): Amounts {
  const [, cores = '0', milli] = CPU.exec(String(cpu)) ?? [];
  return {
    cpuMillis: Math.round(Number(cores) * (milli ? 1 : 1000)),
    memoryBytes: toBytes(memory),
    ...(disk !== undefined && { diskBytes: toBytes(disk) }),
  };
}

function toBytes(written: number | string): number {
  const [, number = '0', suffix = ''] = SIZE.exec(String(written)) ?? [];
  return Math.min(Math.ceil(Number(number) * (BYTES[suffix] ?? 1)), Number.MAX_SAFE_INTEGER);
}

export function formatCpu(millis: number): string {
  return millis % 1000 === 0 ? String(millis / 1000) : `${millis}m`;
}

export function formatMemory(bytes: number): string {
  const suffix = ['Ti', 'Gi', 'Mi', 'Ki'].find((each) => bytes >= (BYTES[each] ?? 1)) ?? '';
  return `${Number((bytes / (BYTES[suffix] ?? 1)).toFixed(1))}${suffix}`;
}
