#!/bin/sh
# Opens a kernel that JAX 0.12.1 serialized, simplifies it, and writes it for an older reader.
set -eu
kernel=$(dirname "$0")/softmax.mlirbc
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo "== The kernel, upgraded and simplified"
mosaic-opt "$kernel" --mosaic-serde --canonicalize --cse

echo "== Written for wire version 7"
mosaic-opt "$kernel" --mosaic-serde --canonicalize --cse \
  --mosaic-serde='serialize=true target-version=7' \
  --emit-bytecode --emit-bytecode-version=0 -o "$work/v7.mlirbc"
mosaic-opt "$work/v7.mlirbc" | grep stable_mosaic.version

echo "== Both simulated, with the same result"
mosaic-run "$kernel" --random 0 --save-args "$work/args.npz" -o "$work/results.npz"
mosaic-run "$work/v7.mlirbc" --args "$work/args.npz" --expect "$work/results.npz"
mosaic-run "$work/v7.mlirbc" --args "$work/args.npz"
