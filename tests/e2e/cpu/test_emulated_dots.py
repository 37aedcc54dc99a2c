"""The kernels for AVX-512, VNNI and bfloat16, on any machine.

The artifact's LLVM IR is compiled again for plain x86-64, with each dot instruction written out as
Intel's manual defines it. That leaves only LLVM's choice of instructions untested.
"""

import os
import re
from pathlib import Path

import pytest

from tests.e2e.cpu.test_precision import write_exact_in_bfloat16
from tests.e2e.support import execute, ingot
from tests.random_decoders.generator import Decoder
from tests.random_quantized.generator import Network


def sum_products(name, count, group, narrow, first_cast, wide):
    """Instructions for `%sums`, of `group` neighbouring products of `%x` and `%y` each."""
    whole, result = f"<{count} x i32>", f"<{count // group} x i32>"
    yield f"%wx = {first_cast} <{count} x {narrow}> %{name}x to {whole}"
    yield f"%wy = sext <{count} x {narrow}> %{name}y to {whole}"
    yield f"%p = mul {whole} %wx, %wy"
    total = wide
    for i in range(group):
        lanes = ", ".join(f"i32 {lane}" for lane in range(i, count, group))
        yield f"%t{i} = shufflevector {whole} %p, {whole} poison, {result} <{lanes}>"
        yield f"%s{i} = add {result} {total}, %t{i}"
        total = f"%s{i}"


def sum_bfloat16_products(lanes):
    whole, result = f"<{2 * lanes} x float>", f"<{lanes} x float>"
    yield from (f"%w{v} = fpext <{2 * lanes} x bfloat> %{v} to {whole}" for v in "xy")
    yield f"%p = fmul {whole} %wx, %wy"
    for i, total in (1, "%z"), (0, "%s1"):
        picked = ", ".join(f"i32 {lane}" for lane in range(i, 2 * lanes, 2))
        yield f"%t{i} = shufflevector {whole} %p, {whole} poison, <{lanes} x i32> <{picked}>"
        yield f"%s{i} = fadd {result} {total}, %t{i}"
    yield f"ret {result} %s0"


def pick_from_two(lanes):
    one, both = f"<{lanes} x i32>", f"<{2 * lanes} x i32>"
    order = ", ".join(f"i32 {lane}" for lane in range(2 * lanes))
    yield f"%table = shufflevector {one} %z, {one} %y, {both} <{order}>"
    yield f"%r0 = and {one} %x, splat (i32 {2 * lanes - 1})"
    for i in range(lanes):
        yield f"%at{i} = extractelement {one} %r{i}, i32 {i}"
        yield f"%e{i} = extractelement {both} %table, i32 %at{i}"
        yield f"%r{i + 1} = insertelement {one} %r{i}, i32 %e{i}, i32 {i}"
    yield f"ret {one} %r{lanes}"


def define(declaration):
    result, name, operands = declaration[1], declaration[2], declaration[3].split(", ")
    lanes = int(re.search(r"\d+", result)[0])
    if "dpbf16ps" in name:
        body = [*sum_bfloat16_products(lanes)]
    elif "vpermi2var" in name:
        body = [*pick_from_two(lanes)]
    elif "vpdpbusd" in name:
        body = [f"%b{v} = bitcast {result} %{v} to <{4 * lanes} x i8>" for v in "xy"]
        body += [*sum_products("b", 4 * lanes, 4, "i8", "zext", "%z"), f"ret {result} %s3"]
    elif "i8" in operands[0]:
        wide = f"<{lanes} x i32>"
        body = [*sum_products("", 2 * lanes, 2, "i8", "zext", "zeroinitializer")]
        body += [
            f"%high = call {wide} @llvm.smin({wide} %s1, {wide} splat (i32 32767))",
            f"%low = call {wide} @llvm.smax({wide} %high, {wide} splat (i32 -32768))",
            f"%r = trunc {wide} %low to {result}",
            f"ret {result} %r",
        ]
    else:
        body = [
            *sum_products("", 2 * lanes, 2, "i16", "sext", "zeroinitializer"),
            f"ret {result} %s1",
        ]
    named = ", ".join(
        f"{type_} %{v}" for type_, v in zip(operands, "zxy"[-len(operands) :], strict=True)
    )
    return f"define internal {result} @emulated.{name}({named}) {{\n" + "\n".join(body) + "\n}"


def emulate(ir):
    ir = re.sub(r"(?m)^declare (<.*?>) @llvm\.(x86\.[\w.]+)\((.*)\).*$", define, ir)
    ir = ir.replace("@llvm.x86.", "@emulated.x86.")
    ir = re.sub(
        r'call (<.*?>) asm sideeffect "", "=v,0"\(<.*?> (.*)\).*', r"bitcast \1 \2 to \1", ir
    )
    symbol, features = re.search(r"@(model\.program\.(\d+))", ir).groups()
    ir, count = re.subn(rf"(?m)^(@{symbol} = .*? ptr @\d+, i64 ){features},", r"\g<1>0,", ir)
    assert count == 1
    return ir + f"define ptr @model_program() {{\n ret ptr @{symbol}\n}}\n"


def check_emulated(folder, source, cpu, *check_flags):
    """Gives the LLVM IR."""
    source, out = [*source, f"--cpu={cpu}", "--name=model"], folder / "artifact"
    ingot("compile", *source, "-o", out)
    ir = ingot("compile", *source, "--emit=llvm")
    (folder / "model.ll").write_text(emulate(ir))
    runtime = Path(os.environ["INGOT"]).parents[1] / "lib/ingot/x86_64/libingot_runtime.a"
    link = ["-shared", "-fPIC", "-fuse-ld=lld", "-Wl,--undefined-glob=ingot_*,--gc-sections"]
    execute("clang", *link, folder / "model.ll", runtime, "-lm", "-o", out / "libmodel.so")
    ingot("check", out, source[1], *check_flags)
    return ir


each_cpu = pytest.mark.parametrize(
    "cpu, instruction",
    [("x86-64-v4", "pmaddubs"), ("cascadelake", "vpdpbusd.512"), ("alderlake", "vpdpbusd.256")],
)


@each_cpu
def test_decoders(tmp_path, cpu, instruction):
    seen = ""
    # Between them, these have codes of each width, with and without zero points.
    for decoder in map(Decoder, (0, 8)):
        source = [*decoder.write(tmp_path), *decoder.flags]
        seen += check_emulated(tmp_path, source, cpu, "--tolerance=1e-4")
    assert instruction in seen


@each_cpu
def test_quantized_networks(tmp_path, cpu, instruction):
    source = Network(seed=9, is_ranged=False).write(tmp_path)
    seen = check_emulated(tmp_path, source, cpu, "--tolerance=1e-30")
    assert instruction in seen and ("vpermi2var" in seen) == (cpu != "alderlake")


def test_bfloat16(tmp_path):
    source, inputs = write_exact_in_bfloat16(tmp_path)
    flags = [f"--inputs={inputs}", "--tolerance=1e-6"]
    assert "dpbf16ps" in check_emulated(tmp_path, [*source, "--precision=bf16"], "znver4", *flags)
