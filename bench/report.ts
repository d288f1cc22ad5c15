const number = new Intl.NumberFormat('en', {
  maximumSignificantDigits: 3,
  maximumFractionDigits: 0,
  roundingPriority: 'morePrecision',
});

export function figure(value: number): string {
  return number.format(value);
}

export function heading(row: string, work: string): void {
  console.log(`\n${row}: ${work}`);
}

export function line(label: string, value: number, unit = '', remark = ''): void {
  console.log(`  ${label.padEnd(44)}${figure(value).padStart(8)} ${unit.padEnd(5)} ${remark}`.trimEnd());
}

export function atMost(label: string, value: number, unit: string, target: number): void {
  line(label, value, unit, `at most ${figure(target)}: ${value <= target ? 'met' : 'MISSED'}`);
}

export function atLeast(label: string, value: number, unit: string, target: number): void {
  line(label, value, unit, `at least ${figure(target)}: ${value >= target ? 'met' : 'MISSED'}`);
}

export function profile(label: string, cpuMs: Readonly<Record<string, number>>): void {
  const parts = Object.entries(cpuMs).filter(([, ms]) => ms >= 0.5);
  console.log(`  CPU ms, ${label}: ${parts.map(([name, ms]) => `${name} ${figure(Math.round(ms))}`).join(', ')}`);
}
