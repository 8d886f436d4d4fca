#!/bin/bash
# Makes a libcudart that has no GPU, so that NCCL 2.12 loads on a machine without CUDA.
#
# usage: no_cuda.sh LIBNCCL OUTPUT
set -euo pipefail

soname=libcudart.so.11.0
nm --dynamic --undefined-only "$1" | sed -n "s/.* \(.*\)@$soname$/\1/p" |
    while read -r name; do
        case $name in
        cudaGetErrorString) echo "const char *$name(void) { return \"no GPU\"; }" ;;
        *) echo "long $name(void) { return 100; }" ;; # cudaErrorNoDevice
        esac
    done |
    ${CC:-cc} -x c -shared -fPIC -o "$2" - -Wl,-soname,$soname,--default-symver
