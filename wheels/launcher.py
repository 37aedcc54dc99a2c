#!python
"""The `ingot` command of the wheel. Importing the package would outlast a small compile."""

import os
import signal
import sys
from importlib.machinery import PathFinder

package = PathFinder.find_spec("ingot")
assert package and package.origin
# Python ignores it, which the program would inherit.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
os.execv(os.path.join(os.path.dirname(package.origin), "bin", "ingot"), ["ingot", *sys.argv[1:]])
