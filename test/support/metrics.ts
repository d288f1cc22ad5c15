/** The samples of a scrape whose names begin like this, by name and labels: `up{job="a"}`. */
export function samplesOf(text: string, prefix: string): Record<string, number> {
  const samples = [...text.matchAll(/^(\w.*) (\S+)$/gm)].filter(([line]) => line.startsWith(prefix));
  return Object.fromEntries(samples.map(([, series, value]) => [series, Number(value)]));
}

/** One Unit's samples, by the rest of their names. */
export function figuresOf(text: string, unit: string): Record<string, number> {
  const samples = text.matchAll(new RegExp(`^flotilla_unit_(\\w+)\\{unit="${unit}"\\} (\\S+)$`, 'gm'));
  return Object.fromEntries([...samples].map(([, name, value]) => [name, Number(value)]));
}
