// Gathers the licences of the libraries whose code is inside the package.
import { readdirSync, readFileSync } from 'node:fs';
import { groups } from 'd3-array';

/** Its headers are compiled into the prebuilt addon. */
const IN_THE_ADDON = 'node_modules/node-addon-api/napi.h';
const RULE = `\n\n${'-'.repeat(80)}\n\n`;

const read = (path) => readFileSync(path, 'utf8');
const packageOf = (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0];

/** A package's licence files, or, where it has none, the comments that open its bundled files. */
function noticeOf([folder, files]) {
  const { name, version, license } = JSON.parse(read(`${folder}/package.json`));
  const licences = readdirSync(folder).filter((file) => /^(licen[cs]e|notice|copying)/i.test(file));
  const texts =
    licences.length > 0
      ? licences.map((file) => read(`${folder}/${file}`))
      : files.flatMap((file) => /^(\/\/.*\n)+|^\/\*[^]*?\*\//.exec(read(file))?.[0] ?? []);
  if (!texts.some((text) => /copyright|licen[cs]e|public domain/i.test(text))) {
    throw new Error(`${name} is bundled, but has no licence text to ship with it.`);
  }
  return [`${name} ${version} (${license})`, ...new Set(texts.map((text) => text.trim()))].join('\n\n');
}

export function noticesFor(metafiles) {
  const bundled = metafiles
    .flatMap(({ outputs }) => Object.values(outputs))
    .flatMap(({ inputs }) => Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0));
  const libraries = groups([...bundled, IN_THE_ADDON].filter(packageOf).sort(), packageOf);
  return `${['mobula contains code from these libraries.', ...libraries.map(noticeOf)].join(RULE)}\n`;
}
