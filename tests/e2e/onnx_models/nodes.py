"""Models of nodes that stand side by side, so that one compile tries many of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

import ingot as runtime
from tests.e2e.support import ingot, refusal

onnxruntime.set_default_logger_severity(4)


class Nodes:
    def __init__(self, folder, dtype=np.float32):
        """Floats, in weights and inputs alike, become `dtype`."""
        self.folder, self.dtype, self.path = folder, dtype, folder / "model.onnx"
        self.graph = helper.make_graph([], "net", [], [])

    def convert(self, array):
        array = np.asarray(array)
        return array.astype(self.dtype) if array.dtype in (np.float32, np.float64) else array

    def input(self, name, *shape, dtype=None):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype or self.dtype))
        self.graph.input.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        name = f"weight{len(self.graph.initializer)}"
        self.graph.initializer.append(onnx.numpy_helper.from_array(self.convert(operand), name))
        return name

    def add(self, kind, *operands, outputs=(0,), domain="com.microsoft", **attributes):
        """An operand is a name, a weight or None. Gives the names of the node's `outputs`."""
        stem = f"{kind}{len(self.graph.node)}"
        names = [f"{stem}_{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
        inputs = [self.name(operand) for operand in operands]
        self.graph.node.append(
            helper.make_node(kind, inputs, names, stem, domain=domain, **attributes)
        )
        return [name for name in names if name]

    def inner(self, kind, *operands, **attributes):
        """A standard operator whose result only other nodes read."""
        return self.add(kind, *operands, domain="", **attributes)[0]

    def show(self, kind, *operands, **options):
        """A node whose results are outputs of the model."""
        names = self.add(kind, *operands, **options)
        self.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        return names

    def save(self, **options):
        opsets = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(self.graph, ir_version=10, opset_imports=opsets)
        onnx.save(model, self.path, **options)
        return self.path

    def compile(self, flags="", **options):
        ingot("compile", self.save(**options), *flags.split(), "-o", self.folder / "net")
        return runtime.load(self.folder / "net")

    def refusal(self, flags=""):
        return refusal("compile", self.save(), *flags.split(), "--emit=infer")

    def compare(self, flags, runs, tolerance=None):
        """With ONNX Runtime. The tolerance is a share of each output's largest magnitude."""
        tolerance = tolerance or (4e-3 if self.dtype == np.float16 else 1e-5)
        model, options = self.compile(flags), onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(self.path, options)
        for run in runs:
            inputs = {each.name: self.convert(run[each.name]) for each in self.graph.input}
            outputs = model.run(**inputs).items()
            for (name, got), want in zip(outputs, session.run(None, inputs), strict=True):
                where = f"{name} of {[x.shape for x in inputs.values()]}"
                assert (got.dtype, got.shape) == (want.dtype, want.shape), where
                sizes = np.abs(want.astype(float))
                scale = sizes.max(initial=0, where=sizes < 1e30)
                np.testing.assert_allclose(got, want, 0, tolerance * scale, err_msg=where)
        return model
