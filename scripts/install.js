// Runs as the package is installed: compiles the addon, unless a prebuilt one loads.
// Off Linux there is nothing to compile, and the install goes through; `init` then says what it needs.
import { spawnSync } from 'node:child_process';

if (process.platform === 'linux' && spawnSync('node-gyp-build', { stdio: 'inherit' }).status !== 0) {
  console.error(
    'mobula has no prebuilt addon for this system, and compiling one failed. ' +
      'Install python3, make and g++ 11 or later, then try again.',
  );
  process.exitCode = 1;
}
