#!/usr/bin/env bash
# Makes the PTX, the cubins and the listings beside this file. Needs nvcc, and WARPPLAN_SASS_TOOLS with release 13.
set -euo pipefail
cd "$(dirname "$0")"

nvcc -x cu -arch=sm_75 -ptx mixed.cc -o mixed.ptx
for target in 75 90 120; do
    "$WARPPLAN_SASS_TOOLS/ptxas" -arch="sm_$target" -lineinfo mixed.ptx -o "sm_$target.cubin"
    "$WARPPLAN_SASS_TOOLS/nvdisasm" -c -hex -gp "sm_$target.cubin" | tr -s ' \t' ' ' >"sm_$target.sass"
done
