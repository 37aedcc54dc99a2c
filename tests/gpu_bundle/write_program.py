"""Saves a random ONNX model with loops, and inputs for it. Prints the flags that compile it.

usage: write_program.py SEED FOLDER
"""

import sys
from pathlib import Path

import onnx

from tests.e2e.support import save
from tests.random_onnx.programs import Program

if __name__ == "__main__":
    program, folder = Program(int(sys.argv[1])), Path(sys.argv[2])
    onnx.save(program.model, folder / "model.onnx")
    save(folder / "inputs.npz", program.samples()[-1])
    print(*program.flags)
