#!/bin/sh
# Opens a TPU kernel that JAX 0.12.1 serialized, writes it for an older reader, and lowers it.
# Then it simulates and compiles a GPU kernel, and checks one of Triton.
set -eu
kernel=$(dirname "$0")/softmax.mlirbc
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo "== The kernel, upgraded and simplified"
mosaic-opt "$kernel" --mosaic-serde --canonicalize --cse

echo "== Written for wire version 7"
mosaic-translate "$kernel" --pass-pipeline canonicalize,cse --target-version 7 -o "$work/v7.mlirbc"
mosaic-translate "$work/v7.mlirbc" --list

echo "== Lowered to vreg ops for v5e"
mosaic-opt "$kernel" --mosaic-serde --tpu-compile=target=v5e -o "$work/v5e.mlir"
cat "$work/v5e.mlir"

echo "== Its memory and cost"
mosaic-explain "$kernel" --target v5e
mosaic-explain "$kernel" --html -o "$work/report.html"

echo "== An all-gather on four simulated devices, checked for races"
mosaic-run "$(dirname "$0")/distributed/all_gather.mlir" --devices 4 --random 0 -o "$work/gathered.npz"

echo "== The three forms of the first kernel, simulated, with the same result"
mosaic-run "$kernel" --random 0 --save-args "$work/args.npz" -o "$work/results.npz"
mosaic-run "$work/v7.mlirbc" --args "$work/args.npz" --expect "$work/results.npz"
mosaic-run "$work/v5e.mlir" --args "$work/args.npz" --expect "$work/results.npz" --rtol 1e-5
mosaic-run "$work/v7.mlirbc" --args "$work/args.npz"

echo "== A matmul for Hopper: explained, simulated, and compiled to PTX with a launcher"
matmul=$(dirname "$0")/gpu_matmul.mlirbc
mosaic-explain "$matmul"
mosaic-run "$matmul" --random 0
mosaic-translate "$matmul" --compile sm_90a --emit launcher -o "$work/launcher"
grep -E '\.entry|cp\.async\.bulk' "$work/launcher/kernel.ptx"

echo "== A Triton kernel: explained, and its TTGIR compared with its TTIR"
normalize=$(dirname "$0")/triton/normalize
mosaic-explain "$normalize.ttgir"
mosaic-run "$normalize.ttir" --compare "$normalize.ttgir" --random 0 --grid 8
