#!/usr/bin/env bash
# Unpacks Debian's HTCondor package and its libraries into DIR, without touching the system, and writes a launcher
# for each of its programs into DIR/bin. SUITE is forky (HTCondor 25.14 or later, the default) or trixie (23.9).
# Usage: install-peer.sh DIR [SUITE]
set -euo pipefail
dir=$(realpath -m "${1:?usage: install-peer.sh DIR [SUITE]}")
suite=${2:-forky}
[[ -x $dir/bin/condor_negotiator ]] && exit 0

# shellcheck disable=SC2016  # $(...) is apt's own field syntax
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sort -u | sed -n 1p)
[[ -n $mirror ]] || { echo "install-peer.sh: apt knows no Debian mirror; run apt-get update first" >&2; exit 1; }

work=$dir/apt
mkdir -p "$work"/lists/partial "$work"/archives/partial "$dir"/root "$dir"/bin
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$work/sources.list"
: >"$work/status"
apt=(apt-get -qq -y -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=/dev/null
     -o Dir::State::lists="$work/lists" -o Dir::State::status="$work/status"
     -o Dir::Cache::archives="$work/archives" -o APT::Sandbox::User=root)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends condor
for deb in "$work"/archives/*.deb; do dpkg -x "$deb" "$dir/root"; done
rm -rf "$work"

libs=$dir/root/usr/lib/$(uname -m)-linux-gnu
loader=$(echo "$libs"/ld-linux*.so.*)
for program in "$dir"/root/usr/{bin,sbin,libexec/condor}/{condor,classad}_*; do
  [[ -f $program && $(head -c 4 "$program") == $'\x7f'ELF ]] || continue
  name=$(basename "$program")
  printf '#!/bin/sh\nexec %q --library-path %q --argv0 %q %q "$@"\n' \
    "$loader" "$libs:$libs/condor:$dir/root/usr/lib:$dir/root/usr/lib/condor" "$name" "$program" >"$dir/bin/$name"
  chmod +x "$dir/bin/$name"
done
CONDOR_CONFIG=ONLY_ENV "$dir/bin/condor_version"
