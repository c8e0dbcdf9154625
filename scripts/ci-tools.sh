#!/usr/bin/env bash
# Installs what the extended tests need: Chromium from Debian, and the rest from conda-forge into .build/tools/.
# What is there already is kept. Afterwards, `source .build/tools/env` lets the tests find it all.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.build/tools

from_conda_forge() {
  local name=$1
  shift
  [ -f "$tools/$name/conda-meta/history" ] ||
    micromamba create -qy -p "$tools/$name" --override-channels -c conda-forge "$@"
}

from_debian() {
  local sudo=()
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qqy --no-install-recommends "$@" >/dev/null
}

command -v micromamba >/dev/null || { echo 'Install micromamba first: it fetches programs from conda-forge.' >&2; exit 1; }

{ command -v chromium >/dev/null || from_debian chromium fonts-dejavu-core; } &
debian=$!
from_conda_forge node20 nodejs=20
from_conda_forge node26 nodejs=26
from_conda_forge s3 seaweedfs=4.18
from_conda_forge tensorboard python=3.12 tensorboard=2.20
from_conda_forge linters actionlint shellcheck
wait $debian

cat >"$tools/env" <<END
export MOBULA_TEST_WEED="$tools/s3/bin/weed"
export MOBULA_TEST_PYTHON="$tools/tensorboard/bin/python"
END
