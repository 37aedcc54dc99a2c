"""Loads an artifact through ctypes in a process that already has the system's C++ library."""

import ctypes
import sys

ctypes.CDLL("libstdc++.so.6", ctypes.RTLD_GLOBAL)
library = ctypes.CDLL(sys.argv[1])
library.net_program.restype = ctypes.c_void_p
library.ingot_last_error.restype = ctypes.c_char_p
model, context = ctypes.c_void_p(), ctypes.c_void_p()
data = (ctypes.c_float * int(sys.argv[2]))(*(i % 7 - 3 for i in range(int(sys.argv[2]))))
y = (ctypes.c_float * int(sys.argv[3]))()
inputs, outputs = ((ctypes.c_void_p * 1)(ctypes.addressof(array)) for array in (data, y))
if (
    library.ingot_load(ctypes.c_void_p(library.net_program()), None, ctypes.byref(model))
    or library.ingot_context_create(model, None, ctypes.byref(context))
    or library.ingot_run(context, inputs, outputs, None)
):
    sys.exit(library.ingot_last_error())
print(*y)
