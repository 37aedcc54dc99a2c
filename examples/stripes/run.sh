#!/usr/bin/env bash
# Makes data, trains a model on it, compiles that for inference and calls it from C.
# Usage: run.sh FOLDER. Needs a Python with NumPy, and a C compiler.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
out=$(realpath -m "$1")
ingot=${INGOT:-ingot}
mkdir -p "$out"
set -x

python "$here/make_data.py" "$out"
"$ingot" train "$here/stripes.json" --data "$out/train.npz" --validation "$out/test.npz" \
  --loss cross-entropy --optimizer adam --lr 0.03 --epochs 4 -o "$out/training"
"$ingot" compile "$here/stripes.json" --params "$out/training/weights.safetensors" --dim batch=1 \
  -o "$out/stripes"
"${CC:-clang}" "$here/main.c" -I "$out/stripes" -L "$out/stripes" -lstripes \
  -Wl,-rpath,"$out/stripes" -o "$out/main"
"$out/main"
