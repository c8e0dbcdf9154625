// Reads the project's Markdown: its code samples, links and headings.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import GithubSlugger from 'github-slugger';
import { marked } from 'marked';
import { ROOT } from './run-node.js';

/** Relative to the root of the repository. */
export const PAGES = [
  ...readdirSync(ROOT),
  ...readdirSync(join(ROOT, 'docs'), { recursive: true }).map((name) => join('docs', name)),
].filter((path) => path.endsWith('.md'));

function tokensOf(page) {
  const tokens = [];
  marked.walkTokens(marked.lexer(readFileSync(join(ROOT, page), 'utf8')), (token) => void tokens.push(token));
  return tokens;
}

/** The TypeScript samples that are whole programs, which is all that are not marked as a fragment. */
export function samplesOf(page) {
  return tokensOf(page)
    .filter(({ type, lang }) => type === 'code' && /^(ts|typescript)\b(?! fragment$)/.test(lang))
    .map(({ text }) => `${text}\n`);
}

export function linksOf(page) {
  return tokensOf(page).flatMap(({ type, href, raw }) => {
    if (type === 'html') return [...raw.matchAll(/\b(?:href|src|srcset)="([^"]+)"/g)].map(([, url]) => url);
    return type === 'link' || type === 'image' ? [href] : [];
  });
}

const plainText = ({ tokens, text }) => tokens?.map(plainText).join('') ?? text;

/** What may follow the `#` of a link to this page. */
export function anchorsOf(page) {
  const slugger = new GithubSlugger();
  return tokensOf(page)
    .filter(({ type }) => type === 'heading')
    .map((heading) => slugger.slug(plainText(heading)));
}
