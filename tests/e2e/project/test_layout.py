"""The check that `./dev lint` makes of the tree."""

import pytest

from tools.dev.layout import find_problems


@pytest.mark.parametrize(
    "name, included",
    [
        ("ops/rules/A.cpp", "passes/analysis/B.h"),
        ("ops/dialect/A.td", "passes/infer/Passes.td"),
        ("passes/select/cpu/A.cpp", "compiler/codegen/cpu/B.h"),
        ("passes/select/cpu/A.cpp", "runtime/include/Abi.h"),
        ("passes/simplify/A.cpp", "passes/fuse/B.h"),
        ("compiler/artifact/A.cpp", "compiler/frontend/common/B.h"),
        ("compiler/frontend/onnx/reader/A.h", "compiler/frontend/mxnet/reader/B.h"),
        ("compiler/driver/A.cpp", "compiler/host/B.h"),
        ("compiler/train/A.cpp", "tools/ingot/B.h"),
        ("compiler/io/A.cpp", "../driver/B.h"),
        ("runtime/base/A.cpp", "runtime/core/B.h"),
        ("runtime/core/A.cpp", "llvm/ADT/StringRef.h"),
    ],
)
def test_a_floor_includes_none_above_it(name, included):
    [problem] = find_problems({name: f'#include <vector>\n#include "{included}"\n'})
    assert problem.startswith(f"{name} includes {included}, which is not below")


def test_a_floor_includes_those_below_it():
    text = '#include "ops/base/B.h"\n#include "compiler/host/C.h"\n#include "llvm/ADT/D.h"\n'
    assert not list(find_problems({"compiler/train/A.cpp": text}))


def test_a_new_folder_needs_a_floor():
    [problem] = find_problems({"passes/quantise/A.cpp": ""})
    assert "is on no floor" in problem


def test_a_folder_holds_sources_or_folders():
    files = dict.fromkeys(["ops/CMakeLists.txt", "ops/Loose.h", "ops/base/A.h"], "")
    assert list(find_problems(files)) == ["ops/Loose.h lies beside folders; move it into one"]


def test_private_functions_of_one_folder_have_different_names():
    files = {
        "ops/base/A.cpp": "static int twice(int x) { return 2 * x; }\n",
        "ops/base/B.cpp": "static long twice(long x) { return 2 * x; }\n",
        "ops/rules/C.cpp": "static long twice(long x) { return 2 * x; }\n",
    }
    assert list(find_problems(files)) == [
        "ops/base/A.cpp and ops/base/B.cpp each have a function twice; rename one"
    ]
