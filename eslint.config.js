import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

// Imports point one way: each folder of src/ lists the folders that it may import.
const layers = {
  common: [],
  codec: ['common'],
  definitions: ['common'],
  host: ['common'],
  scheduler: ['common'],
  store: ['common', 'codec'],
  protocol: ['common', 'codec', 'definitions', 'scheduler', 'store'],
  node: ['common', 'codec', 'host', 'protocol', 'scheduler', 'store'],
  cluster: ['common', 'codec', 'node', 'protocol', 'scheduler', 'store'],
  api: ['common', 'codec', 'definitions', 'host', 'protocol', 'store'],
  worker: ['common', 'codec', 'definitions', 'protocol', 'store', 'api'],
  tune: ['common'],
  testing: ['common', 'api', 'cli', 'definitions', 'store'],
  inspect: ['common', 'api', 'protocol', 'tune'],
  dashboard: ['common', 'inspect', 'protocol', 'tune'],
  cli: [
    'common',
    'api',
    'cluster',
    'dashboard',
    'definitions',
    'inspect',
    'node',
    'protocol',
    'store',
    'tune',
  ],
};

const importDirection = Object.entries(layers).map(([layer, allowed]) => {
  const forbidden = Object.keys(layers).filter((other) => other !== layer && !allowed.includes(other));
  const regex = `^(\\.\\./)+(${forbidden.join('|')})/`;
  const message = `src/${layer} may import only: ${allowed.join(', ') || 'nothing else'}.`;
  return {
    files: [`src/${layer}/**`],
    rules: { 'no-restricted-imports': ['error', { patterns: [{ regex, message }] }] },
  };
});

export default defineConfig(
  { ignores: ['dist', 'build', '.build'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node } },
  { files: ['test/**'], languageOptions: { globals: globals.mocha } },
  importDirection,
);
