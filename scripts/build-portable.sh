#!/usr/bin/env bash
# Builds the addon of a release into prebuilds/. It needs no more of the system than Node itself does: it is linked
# against glibc 2.28, and has its C++ library inside. The compiler comes from conda-forge, by micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

machine=$(uname -m)
platform=linux-${machine/x86_64/64}
toolchain=$PWD/.build/tools/compiler
[ -d "$toolchain" ] ||
  micromamba create -qy -p "$toolchain" --override-channels -c conda-forge \
    patchelf "gxx_$platform=13" "sysroot_$platform=2.28"

rm -rf build
CXX=$toolchain/bin/$machine-conda-linux-gnu-g++ \
  LDFLAGS='-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL -Wl,--gc-sections' npm run -s build:native
addon=build/Release/mobula.node
# This compiler records its own folder as a place to load libraries from.
"$toolchain/bin/patchelf" --remove-rpath $addon

if objdump -T $addon | grep -E 'GLIBCXX_|CXXABI_|GLIBC_2\.(29|[3-9][0-9])'; then
  echo 'The addon is not portable: it needs the symbols above.' >&2
  exit 1
fi
node scripts/prebuild.js
