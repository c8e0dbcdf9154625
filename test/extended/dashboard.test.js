// The dashboard's page, in a real Chromium from the PATH.
import assert from 'node:assert/strict';
import { existsSync, mkdtempSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { lineMarked, startDashboard, startProgram } from '../cli/support/command.js';
import { useFolder } from '../support/run-node.js';
import { until } from '../support/until.js';

const QUIET = [
  '--disable-gpu',
  '--disable-quic',
  '--disable-background-networking',
  '--disable-component-update',
];

describe("the dashboard's page", function () {
  this.timeout(180_000);
  const folder = useFolder();
  let browser;
  let page;
  let complaints;
  let processes;
  before(async () => {
    const executablePath = process.env.PATH.split(delimiter)
      .map((each) => join(each, 'chromium'))
      .find(existsSync);
    assert.ok(executablePath, 'These tests need chromium on the PATH.');
    browser = await chromium.launch({ executablePath, args: QUIET });
  });
  after(() => browser?.close());
  beforeEach(async () => {
    [page, complaints, processes] = [await browser.newPage(), [], []];
    page.on('pageerror', (error) => complaints.push(error.stack));
    page.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
  });
  afterEach(async () => {
    await page.close();
    await Promise.all(processes.map(({ stop }) => stop()));
  });

  const own = async (starting) => processes[processes.push(await starting) - 1];
  const card = (name) => page.getByRole('region', { name, exact: true });
  const countPixels = (canvas) =>
    canvas
      .getContext('2d')
      .getImageData(0, 0, canvas.width, canvas.height)
      .data.filter((red, at, data) => at % 4 === 0 && Math.abs(red - data[at + 2]) > 100).length;
  /** Axes and grids are grey, so colour means data. */
  const untilDrawn = (name) =>
    until(async () => (await card(name).locator('canvas').evaluate(countPixels)) > 20);
  const untilFirstTrial = (number) =>
    card('Trials')
      .locator('tbody tr:first-child', { hasText: `_${number}` })
      .waitFor();

  it('shows a live runtime with its leak and its stuck task, and says when it has ended', async () => {
    const program = await own(startProgram('troubled.js'));
    await page.goto((await own(startDashboard(['--pid', program.pid]))).url);
    await card('Objects by line').getByText(lineMarked('large leak')).waitFor();
    assert.match(await card('Tasks').innerText(), /train\s+5,000\s+waiting[^]*held by actor Model/);
    assert.match(await card('Actors').innerText(), /<img src=x>/);
    assert.equal(await page.locator('section img').count(), 0);
    for (const name of ['Object store', 'Worker memory', 'Calls']) await untilDrawn(name);
    await program.stop();
    await page.getByText('ended', { exact: true }).waitFor();
    assert.deepEqual(complaints, []);
  });

  it('opens a finished experiment of 5,000 trials, and sorts, pages, filters and plots them', async () => {
    await (
      await startProgram('sweep.js', { cwd: folder.path, env: { ...process.env, TRIALS: '5000' } })
    ).stop();
    const { url } = await own(startDashboard([join(folder.path, 'mobula_results/sweep')]));
    const origins = new Set();
    page.on('request', (request) => origins.add(new URL(request.url()).origin));
    await page.goto(url);
    await untilFirstTrial('00002');
    assert.equal(await card('Trials').locator('tbody tr').count(), 50);
    await untilDrawn('loss by iteration');
    await untilDrawn('loss by parameter');

    await page.getByRole('button', { name: 'x', exact: true }).click();
    await untilFirstTrial('00000');
    await page.getByRole('button', { name: 'x', exact: true }).click();
    await untilFirstTrial('04999');
    await page.getByLabel('Next page').click();
    await untilFirstTrial('04949');
    await page.getByLabel('Filter').fill('Failed');
    await untilFirstTrial('00003');
    assert.match(await card('Trials').innerText(), /<b>label<\/b>[^]*<img src=x>\s+Error: <script>/);

    await page.getByLabel('Parameter', { exact: true }).selectOption('<b>label</b>');
    await page.getByLabel('Metric').selectOption('nested/x');
    await untilDrawn('nested/x by parameter');
    assert.deepEqual([await page.title(), [...origins], complaints], ['mobula', [new URL(url).origin], []]);

    await page.goto(new URL(url).origin);
    await page.getByText('it ends in a token').waitFor();
    assert.equal(await card('Trials').count(), 0);
  });

  it('draws metrics of any size, on either scale', async () => {
    const cwd = mkdtempSync(join(folder.path, 'extremes-'));
    await (await startProgram('extremes.js', { cwd })).stop();
    await page.goto((await own(startDashboard(['mobula_results'], { cwd }))).url);
    for (const metric of ['huge', 'tiny', 'signed', 'flat', 'narrow', 'zero', 'diverged']) {
      await page.getByLabel('Metric').selectOption(metric);
      await page.getByLabel('log scale').check();
      await page.getByLabel('log scale').uncheck();
      await untilDrawn(`${metric} by parameter`);
    }
    assert.deepEqual(complaints, []);
  });
});
