#!/usr/bin/env bash
# Makes the PTX, the cubins and the listings beside this file. Needs nvcc 12, WARPPLAN_SASS_TOOLS with release 13,
# and for sm_70 OLDER_SASS_TOOLS with release 12.
set -euo pipefail
cd "$(dirname "$0")"

nvcc -x cu -arch=sm_70 -ptx mixed.cc -o mixed.ptx
for target in 70 75 90 100 120; do
    tools=$([ $target = 70 ] && echo "$OLDER_SASS_TOOLS" || echo "$WARPPLAN_SASS_TOOLS")
    "$tools/ptxas" -arch="sm_$target" -lineinfo mixed.ptx -o "sm_$target.cubin"
    "$tools/nvdisasm" -c -hex -gp "sm_$target.cubin" | tr -s ' \t' ' ' >"sm_$target.sass"
done

nvcc -x cu -arch=sm_90a -ptx products.cc -o products.ptx
"$WARPPLAN_SASS_TOOLS/ptxas" -arch=sm_90a products.ptx -o products.cubin
"$WARPPLAN_SASS_TOOLS/nvdisasm" -c -hex products.cubin | tr -s ' \t' ' ' >products.sass
