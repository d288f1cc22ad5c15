import { type Browser, chromium, type Page } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { StoreError } from '../../src/store/store.ts';
import { readyCondition, serveApi, TOKEN } from '../support/api.ts';
import { eventually } from '../support/eventually.ts';
import { requires, tool } from '../support/tools.ts';

const content = '[Service]\nExecStart=/bin/sleep 9\n';
const MARKUP = '<img src=x><b>bold</b>';

describe.runIf(requires('chromium'))('the dashboard', () => {
  let browser: Browser;
  beforeAll(async () => {
    const args = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];
    browser = await chromium.launch({ executablePath: tool('chromium'), args });
  });
  afterAll(() => browser.close());

  async function open(url: string) {
    const page = await browser.newPage();
    page.setDefaultTimeout(60_000);
    const problems: string[] = [];
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('console', (message) => /Content Security|Trusted/.test(message.text()) && problems.push(message.text()));
    page.on('request', (request) => request.url().startsWith(new URL(url).origin) || problems.push(request.url()));
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(url);
    return page;
  }
  const shows = (page: Page, selector: string, text: string | RegExp) =>
    eventually(async () => expect(await page.locator(selector).innerText()).toMatch(text));

  test('shows nothing before a sign-in, and sets no cookie after it', async () => {
    const { url, addMachine } = await serveApi();
    await addMachine('secret-host');
    const page = await open(url);
    for (const [token, answer] of [
      ['wrong', 'the token is wrong'],
      [TOKEN, 'secret-host'],
    ]) {
      await page.getByLabel('API token').fill(token);
      expect(await page.content()).not.toContain('secret-host');
      await page.getByRole('button', { name: 'Sign in' }).click();
      await shows(page, 'body', answer);
    }
    expect(await page.context().cookies()).toEqual([]);
  });

  test('follows instances, rollouts and pending units live, in words as well as colours', async () => {
    const { url, store, signal, addMachine, addUnit, assign } = await serveApi();
    await Promise.all([addMachine('a', { metadata: { region: 'eu' } }), addMachine('b', { ready: false })]);
    const [first] = await Promise.all([assign('web@1.service', 'a'), assign('web@2.service', 'b')]);
    const page = await open(`${url}/#token=${TOKEN}`);
    await page.getByRole('button', { name: 'web@1.service: ready' }).waitFor();
    await page.getByRole('button', { name: 'web@2.service: lost' }).waitFor();
    expect(page.url()).toBe(`${url}/`);

    await store.updateStatus(first, { observedGeneration: 1, bootID: 'b', outcome: 'Failed' }, signal);
    await shows(page, '[data-machine=a] .failed', /✕\s*web@1/);
    const pending = [{ unit: 'web@3.service', reason: '0/2 machines fit' }];
    const scheduling = { revision: 'new', lastGoodRevision: 'old', pending };
    const status = { desired: 3, replicas: 2, updated: 1, conditions: [readyCondition('False')], scheduling };
    await addUnit('web', { unitName: 'web@.service', replicas: 3, content }, status);
    await shows(page, '.rollouts', /web@\.service.*1\/3 updated/s);
    await shows(page, 'section.pending', /web@3\.service.*0\/2 machines fit/s);

    await page.getByLabel('Filter').fill('REGION=eu web');
    expect(await page.locator('.machine h3').allInnerTexts()).toEqual(['a']);
    await store.delete(store.peek('Assignment', first.metadata.name) ?? first, signal);
    await shows(page, '.machines', 'None');
  });

  test("shows a unit's details as text, without its files' contents", async () => {
    const { url, addMachine, addUnit, assign } = await serveApi();
    await addMachine('a', { metadata: { note: MARKUP } });
    await assign('db.service', 'a', { message: MARKUP });
    await addUnit('db', { content: `# ${MARKUP}\n${content}`, files: { 'db.env': 'PASSWORD=hunter2' } });
    const page = await open(`${url}/#token=${TOKEN}`);
    const reply = page.waitForResponse('**/units/db');
    await page.getByRole('button', { name: 'db.service: ready' }).click();
    await shows(page, 'dialog pre', `# ${MARKUP}`);
    await shows(page, 'dialog', /bold<\/b>.*db\.env/s);
    expect(await (await reply).text()).not.toContain('hunter2');
    expect(await page.locator('main img, main b, dialog img, dialog b').count()).toBe(0);
    await page.keyboard.press('Escape');
    await page.locator('dialog').waitFor({ state: 'hidden' });
  });

  test('says when the store or the server is away, and catches up by itself', async () => {
    const { url, port, store, stop, addMachine } = await serveApi();
    const machine = await addMachine('old');
    const page = await open(`${url}/#token=${TOKEN}`);
    await shows(page, '#connection', 'Live');
    const outage = vi.spyOn(store, 'list').mockRejectedValue(new StoreError('Unavailable', 'down'));
    store.breakWatches();
    await shows(page, '#connection', 'cannot reach the store');
    outage.mockRestore();
    await stop();
    await shows(page, '#connection', 'Reconnecting');
    await store.delete(machine, new AbortController().signal);
    await (await serveApi(store, port)).addMachine('new');
    await eventually(async () => expect(await page.locator('.machine h3').allInnerTexts()).toEqual(['new']));
  });

  test('watches machines and Assignments only while it is open', async () => {
    const { url, store } = await serveApi();
    const watch = vi.spyOn(store, 'watch');
    const watched = () => watch.mock.calls.filter(([kind, , , signal]) => kind !== 'Unit' && !signal.aborted).length;
    const pages = [await open(`${url}/#token=${TOKEN}`), await open(`${url}/#token=${TOKEN}`)];
    for (const page of pages) await shows(page, '#connection', 'Live');
    expect(watched()).toBe(2);
    for (const page of pages) await page.close();
    await eventually(() => watched() === 0);
  });

  test('of 1,000 machines and 50,000 instances stays a small page, with trouble first', async () => {
    const { url, addMachine, assign } = await serveApi();
    for (let index = 0; index < 1000; index++) await addMachine(`m${index}`);
    for (let index = 0; index < 50_000; index++) {
      await assign(`web@${index}.service`, `m${index % 1000}`, index === 49_777 ? { outcome: 'Failed' } : {});
    }
    const page = await open(`${url}/#token=${TOKEN}`);
    await shows(page, '.totals', /1,000 Machines.*50,000 Instances/s);
    expect(await page.locator('*').count()).toBeLessThan(2000);
    expect(await page.locator('.machine button').first().getAttribute('aria-label')).toBe('web@49777.service: failed');
    await page.getByRole('button', { name: 'Next' }).click();
    await shows(page, '.machines .pager', '25–48 of 1,000');
    await page.getByLabel('Filter').fill('web@31415.');
    expect(await page.locator('.machine h3').allInnerTexts()).toEqual(['m415']);
  });

  test("cannot be used to drive fleet's API, even with the token", async () => {
    const { url, store, addUnit } = await serveApi();
    await addUnit('a', { content });
    const page = await open(url);
    const headers = { authorization: `Bearer ${TOKEN}` };
    const status = await page.evaluate(
      async (headers) => (await fetch('/fleet/v1/units/a.service', { method: 'DELETE', headers })).status,
      headers,
    );
    expect([status, store.all('Unit').length]).toEqual([403, 1]);
  });
});
