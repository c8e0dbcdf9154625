// Puts a stripped copy of the compiled addon where node-gyp-build looks for it in an installed package.
import { execFileSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';

const libc = process.report.getReport().header.glibcVersionRuntime ? 'glibc' : 'musl';
const folder = `prebuilds/${process.platform}-${process.arch}`;

mkdirSync(folder, { recursive: true });
execFileSync('strip', ['-o', `${folder}/mobula.${libc}.node`, 'build/Release/mobula.node']);
