#!/bin/sh
# Checks every artifact here on cuda:0, and times those in timed/ beside PyTorch and ONNX Runtime.
# Any arguments are a command to run the checks under, such as compute-sanitizer.
cd "$(dirname "$0")" || exit 1
find . -name 'model.weights.gz' -exec gunzip {} +
./runner </dev/null || exit 1
failures=0
# A fault spoils a process's CUDA context, so a new one goes on from the next line.
until "$@" ./runner; do
  failures=$((failures + 1))
  [ "$failures" -lt "$(wc -l <artifacts.txt)" ] || break
done <artifacts.txt
echo "$failures failed"
if [ -d timed ]; then
  python3 peers.py timed/* || echo "The peers need Python 3.10 with PyTorch."
fi
[ "$failures" -eq 0 ]
