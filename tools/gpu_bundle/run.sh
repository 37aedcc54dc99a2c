#!/bin/sh
# Checks every artifact here on cuda:0, and times those in timed/ beside PyTorch and ONNX Runtime.
cd "$(dirname "$0")" || exit 1
find . -name 'model.weights.gz' -exec gunzip {} +
failures=0
while read -r folder rtol atol seconds; do
  printf '%-56s' "$folder"
  ./runner "$folder" "$rtol" "$atol" ${seconds:+"$seconds"} || failures=$((failures + 1))
done <artifacts.txt
echo "$failures failed"
if [ -d timed ]; then
  python3 -m tools.gpu_bundle.peers timed/* || echo "The peers need Python 3.10 with PyTorch."
fi
[ "$failures" -eq 0 ]
