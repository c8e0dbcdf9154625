#!/usr/bin/env bash
# Builds the addon of a release into prebuilds/. It needs no more of the system than Node itself does: it is linked
# against glibc 2.28, and has its C++ library inside. The compiler comes from conda-forge, by micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

machine=$(uname -m)
platform=linux-${machine/x86_64/64}
toolchain=$PWD/.build/tools/compiler
[ -d "$toolchain" ] ||
  micromamba create -qy -p "$toolchain" --override-channels -c conda-forge "gxx_$platform=13" "sysroot_$platform=2.28"

rm -rf build
CXX=$toolchain/bin/$machine-conda-linux-gnu-g++ \
  LDFLAGS='-static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL -Wl,--gc-sections' npm run -s build:native
node scripts/prebuild.js

newest=$(objdump -T build/Release/mobula.node | grep -oE '(GLIBC|GLIBCXX|CXXABI)_[0-9.]+' | sort -V | tail -1)
[ "$newest" = GLIBC_2.28 ] || { echo "The addon needs $newest." >&2; exit 1; }
