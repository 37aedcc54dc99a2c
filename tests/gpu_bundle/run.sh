#!/bin/sh
# Checks every artifact here on cuda:0, and then times some beside PyTorch. Any arguments are a
# command to run the checks under, such as compute-sanitizer.
set -e
cd "$(dirname "$0")"
if [ ! -d contents ]; then
  python3 -m tarfile --extract contents.tar.xz
fi
exec python3 contents/run_checks.py "$@"
