#!/usr/bin/env bash
# Compiles the .cu files under kernels/ and microbench/ into kernels/ptx, and the tests' own to the PTX beside them.
# With --check, writes nothing and fails if any PTX is stale, missing or left over.
# A file names its architecture in a line `// target: sm_80`; without one it is built for sm_70.
# Usage: kernels/build.sh [--check] [FILE.cu...], with paths from the repository's root.
set -euo pipefail
cd "$(dirname "$0")/.."

# PTX from a newer compiler does not load on 12.x drivers.
version=12.4.131
toolkit=${WARPPLAN_TOOLKIT:-${XDG_CACHE_HOME:-$HOME/.cache}/warpplan/cuda-$version}
if [ ! -x "$toolkit/bin/nvcc" ]; then
    micromamba create --yes --quiet --prefix "$toolkit" --channel conda-forge "cuda-nvcc=$version" cuda-version=12.4
fi
"$toolkit/bin/nvcc" --version | grep -q "V$version" || { echo "$toolkit does not hold nvcc $version" >&2; exit 1; }

check=false
if [ "${1:-}" = --check ]; then check=true; shift; fi
everything=false
if [ $# -eq 0 ]; then
    everything=true
    set -- $(find kernels microbench -name '*.cu' | sort) tests/conformance/{language,matrices}.cu tests/held_out/kernels.cu
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
module=$scratch/module.ptx
fresh=$scratch/fresh

# Keeps the module in one piece, at this path.
keep_whole() {
    mkdir -p "$fresh/$(dirname "$1")"
    cp "$module" "$fresh/$1"
}

# Writes each entry point, behind the module's declarations, to ENTRY.ptx in this folder.
# The driver compiles every kernel of a module that it loads, which takes up to half a second for each.
split_by_entry() {
    mkdir -p "$fresh/$1"
    awk -v folder="$fresh/$1" '
        function fail(why) { print why > "/dev/stderr"; exit 1 }
        /^\t\/\/ \.globl/ { next }
        /^\.visible \.entry / {
            name = $3
            sub(/\(.*/, "", name)
            file = folder "/" name ".ptx"
            if ((getline line < file) >= 0) fail("two kernels are called " name)
            printf "%s", declarations > file
        }
        file && /^(\.[a-z]+ )?\.func/ { fail("a function follows the kernel " name ": mark it __forceinline__") }
        file { print > file; next }
        { declarations = declarations $0 "\n" }
    ' "$module"
}

for source in "$@"; do
    target=$(sed -n 's|^// target: ||p' "$source")
    PATH="$toolkit/bin:$PATH" nvcc -ptx -std=c++17 -Werror all-warnings -arch="${target:-sm_70}" \
        -I kernels/mapreduce "$source" -o "$module"
    stem=${source%.cu}
    case $source in
        # A job is one module, and its checkpoints record a hash of that module's text.
        kernels/apps/*) keep_whole "kernels/ptx/apps/$(basename "$(dirname "$source")").ptx" ;;
        kernels/*) split_by_entry "kernels/ptx/${stem#kernels/}" ;;
        microbench/peers/*) keep_whole "kernels/ptx/${stem#microbench/}.ptx" ;;
        microbench/*) split_by_entry kernels/ptx/probes ;;
        *) keep_whole "$stem.ptx" ;;
    esac
done

stale=0
complain() {
    echo "$1: run kernels/build.sh" >&2
    stale=1
}
for ptx in $(cd "$fresh" && find . -type f | cut -c3- | sort); do
    if cmp -s "$fresh/$ptx" "$ptx"; then continue; fi
    if $check; then complain "$ptx is stale or missing"; else install -D -m 644 "$fresh/$ptx" "$ptx"; fi
done
if $everything; then
    for ptx in $(find kernels microbench -name '*.ptx' | sort); do
        if [ -e "$fresh/$ptx" ]; then continue; fi
        if $check; then complain "no source produces $ptx"; else rm "$ptx"; fi
    done
    $check || find kernels/ptx -type d -empty -delete
fi
exit $stale
