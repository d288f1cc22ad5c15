import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { prometheusMetrics } from '../../src/api/metrics.ts';
import { folderWith } from '../support/folder.ts';
import { attempt } from '../support/process.ts';
import { REPO_ROOT, requires, tool } from '../support/tools.ts';

const FILE = join(REPO_ROOT, 'manifests/prometheus/alerts.yaml');
const rules: { alert: string; expr: string }[] = parse(readFileSync(FILE, 'utf8')).groups.flatMap(({ rules }) => rules);

test('the rules name only series and labels that are exported', async () => {
  const metrics = prometheusMetrics();
  metrics.instances('cluster', () => ({ ready: 0, starting: 0, failed: 0, pending: 0, lost: 0 }));
  const counts = { desired: 1, serving: 1, restarts: 0, lastSuccessSeconds: 1 };
  metrics.units(() => [
    { unit: 'a', ready: true, available: true, runUnderway: false, lastRunFailed: false, ...counts },
  ]);
  metrics.space(async () => ({ usedBytes: 1, liveBytes: 1, quotaBytes: 2, quotaAssumed: false, alarms: [] }));
  const text = await metrics.text();
  for (const { alert, expr } of rules) {
    const selectors = expr.match(/\bflotilla\w+(\{.*?\})?/g) ?? [];
    expect(selectors, alert).not.toEqual([]);
    for (const selector of selectors) {
      const rest = expr.includes('by (unit)') ? '{unit="a"} ' : selector.includes('_store_') ? '{' : ' ';
      expect(text, alert).toContain(`\n${selector.replaceAll(' ', '')}${rest}`);
    }
  }
});

interface Story {
  /** Between two values. Default: a minute. */
  interval?: string;
  /** In promtool's notation. A name alone stands for that series of the Unit `a`. A server leads unless it says otherwise. */
  series: Record<string, string>;
  /** All alerts that fire at each time. */
  firing: Record<string, string[]>;
}

const DAY = 86_400;
/** Hourly values: a success at the start of each period, and then no more. */
const successes = (count: number, days: number) =>
  Array.from(
    { length: count },
    (_, index) => `${index * days * DAY}+0x${index === count - 1 ? 200 : days * 24 - 1}`,
  ).join(' ');
const job = (last_success_timestamp_seconds: string, serving = 1) => ({
  interval: '1h',
  series: { ready: '1+0x900', serving: `${serving}+0x900`, last_success_timestamp_seconds },
});

const STORIES: Record<string, Story> = {
  'all is well': {
    series: { ready: '1+0x60', available: '1+0x60', restarts_total: '7+0x60', last_run_failed: '0+0x60' },
    firing: { '1h': [] },
  },
  'only a standby is left': {
    series: { flotilla_leader: '1+0x9 0+0x9' },
    firing: { '11m': [], '12m': ['NoLeader'] },
  },
  'no server answers': { series: { flotilla_leader: '1 stale' }, firing: { '3m': ['NoLeader'] } },
  'a rollout is stuck while the old revision serves': {
    series: { ready: '0+0x39 1', available: '1+0x40' },
    firing: { '29m': [], '30m': ['UnitNotReady'], '40m': [] },
  },
  'nothing serves, and another server takes over meanwhile': {
    series: {
      'flotilla_unit_ready{unit="a",instance="x"}': '0 0 0 stale',
      'flotilla_unit_available{unit="a",instance="x"}': '0 0 0 stale',
      'flotilla_unit_ready{unit="a",instance="y"}': '_ _ _ 0+0x9',
      'flotilla_unit_available{unit="a",instance="y"}': '_ _ _ 0+0x9',
    },
    firing: { '4m': [], '5m': ['UnitUnavailable'] },
  },
  'a job takes its time': {
    series: { ready: '0+0x20', available: '0+0x20', run_underway: '1+0x20' },
    firing: { '20m': [] },
  },
  'a Unit is stopped on purpose, after a run that failed': {
    series: { ready: '1+0x60', available: '0+0x60', serving: '0+0x60', last_run_failed: '1+0x60' },
    firing: { '1h': [] },
  },
  'a service keeps restarting, and then stops doing so': {
    series: { restarts_total: '0 1 2 3+0x30' },
    firing: { '2m': [], '3m': ['UnitRestarting'], '20m': [] },
  },
  'a rollout replaces instances that restarted long ago': {
    series: { restarts_total: '50 40 30 20 10 0' },
    firing: { '5m': [] },
  },
  'a run fails, and the next succeeds': {
    series: { last_run_failed: '0 1 1 0', ready: '1 0 0 1' },
    firing: { '2m': ['UnitLastRunFailed'], '3m': [] },
  },
  'a daily job no longer ends': {
    ...job(successes(5, 1)),
    firing: { '5d1h': [], '5d3h': ['UnitNoRecentSuccess'], '8d': ['UnitNoRecentSuccess'] },
  },
  'a daily job is stopped on purpose': { ...job(successes(5, 1), 0), firing: { '6d': [] } },
  'a job ran once': { ...job(successes(1, 1)), firing: { '3d': [] } },
  'a job runs weekly': { ...job(successes(4, 7)), firing: { '27d': [] } },
  'etcd fills up, raises its alarm, and is cleared': {
    series: {
      flotilla_store_size_bytes: '70 71+0x9 100 100 5',
      flotilla_store_quota_bytes: '100+0x13',
      'flotilla_store_alarm{alarm="NOSPACE"}': '0+0x11 1 0',
    },
    firing: { '5m': [], '6m': ['StoreFillingUp'], '12m': ['StoreAlarm', 'StoreFillingUp'], '13m': [] },
  },
  'a machine stays lost': {
    series: { 'flotilla_instances{scope="cluster",state="lost"}': '2+0x10' },
    firing: { '9m': [], '10m': ['InstancesLost'] },
  },
};

describe.runIf(requires('promtool'))('by promtool', () => {
  const promtool = (...args: string[]) => attempt([tool('promtool'), ...args]);

  test('the rules are valid, and each fires in a story', async () => {
    const outcome = await promtool('check', 'rules', FILE);
    expect(outcome).toMatchObject({ code: 0, stdout: expect.stringContaining(`${rules.length} rules found`) });
    const fired = Object.values(STORIES).flatMap(({ firing }) => Object.values(firing).flat());
    expect(new Set(fired.map((name) => `Flotilla${name}`))).toEqual(new Set(rules.map(({ alert }) => alert)));
  });

  test.each(Object.entries(STORIES))('%s', async (_, { interval = '1m', series, firing }) => {
    const input_series = Object.entries({ flotilla_leader: '1+0x900', ...series }).map(([name, values]) => ({
      series: name.startsWith('flotilla_') ? name : `flotilla_unit_${name}{unit="a"}`,
      values,
    }));
    const promql_expr_test = Object.entries(firing).map(([eval_time, alerts]) => ({
      expr: 'count by (alertname, unit) (ALERTS{alertstate="firing"})',
      eval_time,
      exp_samples: alerts.map((name) => ({
        labels: `{alertname="Flotilla${name}"${name.startsWith('Unit') ? ',unit="a"' : ''}}`,
        value: 1,
      })),
    }));
    const tests = [{ interval, input_series, promql_expr_test }];
    const folder = folderWith({ 'test.yaml': stringify({ rule_files: [FILE], evaluation_interval: interval, tests }) });
    const { code, stdout, stderr } = await promtool('test', 'rules', join(folder, 'test.yaml'));
    expect(code, stdout + stderr).toBe(0);
  });
});
