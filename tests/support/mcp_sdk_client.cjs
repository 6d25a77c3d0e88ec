// usage: node mcp_sdk_client.cjs sdk|client
// Calls every tool of `sbx mcp` through that package of the official SDK, which checks each result
// against the protocol's schema and the tool's. Runs in the small Internet of internet.h.
'use strict';
const assert = require('node:assert/strict');
const { execFileSync } = require('node:child_process');
const fs = require('node:fs');

const stateless = process.argv[2] === 'client';
const base = stateless ? '@modelcontextprotocol/client' : '@modelcontextprotocol/sdk/client';
const { Client } = require(stateless ? base : `${base}/index.js`);
const { StdioClientTransport } = require(stateless ? `${base}/stdio` : `${base}/stdio.js`);

const client = new Client(
  { name: 'test', version: '1' },
  stateless ? { versionNegotiation: { mode: { pin: '2026-07-28' } } } : {},
);
const called = new Set();

function call(name, args = {}, options = {}) {
  const params = { name, arguments: args };
  called.add(name);
  return stateless ? client.callTool(params, options) : client.callTool(params, undefined, options);
}

async function succeeds(name, args) {
  const result = await call(name, args);
  assert.equal(result.isError, false, JSON.stringify(result));
  return result.structuredContent;
}

async function sleepers() {
  const { processes } = await succeeds('list_processes');
  return processes.filter((entry) => entry.command.join(' ') === 'sleep 700');
}

async function checkFiles() {
  await succeeds('write_file', { path: 'notes/draft', content: 'first\n' });
  await succeeds('checkpoint', { label: 'drafted' });
  await succeeds('run_command', { command: 'cat >notes/draft', stdin: 'second\n' });
  assert.match((await succeeds('diff', { since: 'drafted' })).diff, /^-first\n\+second$/m);
  await succeeds('restore', { label: 'drafted' });
  assert.equal((await succeeds('read_file', { path: 'notes/draft' })).content, 'first\n');
  assert.equal(fs.existsSync('notes'), false);
}

async function checkPython() {
  await succeeds('run_python', { code: 'x = 2 * n', inputs: { n: 20 } });
  assert.equal((await succeeds('run_python', { code: 'x + 2' })).result, 42);
  const code = 'class P:\n  def _repr_png_(self): return b"\\x89PNG"\nP()';
  const image = (await call('run_python', { code })).content.find((part) => part.type === 'image');
  assert.deepEqual(image, { type: 'image', mimeType: 'image/png', data: 'iVBORw==' });
}

async function checkCancellation() {
  const controller = new AbortController();
  let onprogress;
  const progressed = new Promise((resolve) => (onprogress = resolve));
  const running = call('run_command', { command: 'sleep 700' }, { signal: controller.signal, onprogress });
  assert.ok((await progressed).progress >= 1);
  while ((await sleepers()).length === 0);
  controller.abort();
  await assert.rejects(running, /abort/i);
  while ((await sleepers()).length > 0);
}

async function checkProcesses() {
  await succeeds('run_command', { command: 'sleep 700 &' });
  while ((await sleepers()).length === 0);
  await succeeds('kill_process', { pid: (await sleepers())[0].pid });
  assert.deepEqual(await sleepers(), []);
}

async function checkRefusedHost(session) {
  const command = 'curl -fsS http://example.org/';
  const refused = await call('run_command', { command });
  assert.equal(refused.isError, true);
  const advice = refused.content.at(-1).text.split('ask the user to run: ')[1];
  assert.equal(advice, `sbx session allow ${session} example.org:80`);
  execFileSync('sh', ['-c', advice]);
  assert.match((await succeeds('run_command', { command })).stdout, /203\.0\.113\.1/);

  const code = 'import urllib.request\nurllib.request.urlopen("http://other.test/")';
  const { refusals } = (await call('run_python', { code })).structuredContent;
  assert.match(refusals.join('\n'), /sbx session allow \S+ other\.test:80/);
}

async function main() {
  const errors = [];
  client.onerror = (error) => errors.push(error);
  await client.connect(new StdioClientTransport({ command: 'sbx', args: ['mcp'], env: process.env }));
  try {
    const { tools } = await client.listTools();
    const session = (await succeeds('process_stats')).name;
    assert.match(client.getInstructions(), /sbx session apply/);
    await checkPython();
    await checkFiles();
    await checkCancellation();
    await checkProcesses();
    await checkRefusedHost(session);
    assert.deepEqual([...called].sort(), tools.map((tool) => tool.name).sort());
    // A notification can cross the cancellation on its way.
    assert.deepEqual(errors.filter((error) => !/progress notification/.test(error.message)), []);
    console.log(`${called.size} tools`);
  } finally {
    await client.close();
  }
}

main().catch((error) => {
  console.error(error);
  process.exitCode = 1;
});
