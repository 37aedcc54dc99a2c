#!/bin/sh
# Builds OUT/faces from MTCNN's MXNet files (det1-symbol.json, det1-0001.params, ... det3), which
# may lie anywhere below MODELS. Then: OUT/faces <image.ppm
set -eu
models=${1:?usage: build.sh MODELS OUT} out=${2:?usage: build.sh MODELS OUT}

stage() {
  graph=$(find "$models" -name "$1-symbol.json" | head -n 1) name=$2
  shift 2
  "${INGOT:-ingot}" compile "$graph" --params "${graph%-symbol.json}-0001.params" \
    --name "$name" -o "$out/$name" "$@"
  mv "$out/$name/$name.weights" "$out"
}

# One plan serves every level of the pyramid, for images of any proportions.
stage det1 propose --shape data=1,3,12..1024,12..1024
stage det2 refine --shape 'data=1|4|16,3,24,24'
stage det3 output --shape 'data=1|4,3,48,48' --output conv6_2 --output prob1

"${CXX:-c++}" -std=c++17 -O2 "$(dirname "$0")/main.cpp" -I"$out/propose" -I"$out/refine" -I"$out/output" \
  "$out/propose/libpropose.a" "$out/refine/librefine.a" "$out/output/liboutput.a" \
  -pthread -ldl -lm -o "$out/faces"
