"""A few real architectures. `./dev torch-models` has over a hundred."""

import numpy as np
import pytest
import torch
import transformers
from transformers.integrations.executorch import convert_and_export_with_cache

from tests.e2e.support import ingot, wide
from tests.e2e.torch_models.programs import assert_agrees, build
from tools.compare import torch_zoo


@pytest.mark.parametrize(
    ("name", "decomposes"),
    [
        ("timm.test_byobnet", False),
        ("timm.test_vit", True),
        ("torchvision.squeezenet1_1", False),
        ("transformers.BertModel", True),
        ("transformers.T5ForConditionalGeneration", False),
        wide("timm.swin_tiny_patch4_window7_224", False),
    ],
)
def test_an_architecture(tmp_path, name, decomposes):
    module, inputs = torch_zoo.build(name)
    with torch.no_grad():
        program = torch.export.export(module, (), inputs)
    torch.export.save(
        program.run_decompositions() if decomposes else program, graph := tmp_path / "g.pt2"
    )
    assert_agrees(
        build(graph),
        lambda *x: module(**dict(zip(inputs, x, strict=True))),
        *inputs.values(),
        tolerance=1e-4,
    )
    if "vit" in name or "Bert" in name:
        assert "attention_scores" in ingot("compile", graph, "--emit=select")


def test_a_decoder_with_a_static_cache_generates_text(tmp_path):
    torch.manual_seed(0)
    module = transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**torch_zoo.DECODER, initializer_range=0.3)
    ).eval()
    prompt = torch.tensor([[5, 9, 33, 4]])
    expected = module.generate(prompt, do_sample=False, max_new_tokens=12, eos_token_id=None)[
        0
    ].tolist()
    module.generation_config = transformers.GenerationConfig(
        use_cache=True,
        cache_implementation="static",
        cache_config={"batch_size": 1, "max_cache_len": 16},
    )
    length = torch.export.Dim("length", max=15)
    varying = {"input_ids": {1: length}, "cache_position": {0: length}}
    program = convert_and_export_with_cache(module, prompt, torch.arange(4), varying, strict=False)
    torch.export.save(program, graph := tmp_path / "g.pt2")

    model = build(graph)
    assert "ingot.update" in ingot("compile", graph, "--emit=simplify")
    for _ in range(2):
        tokens, done = prompt[0].tolist(), 0
        while len(tokens) < len(expected):
            [logits] = model.run(
                input_ids=[tokens[done:]], cache_position=np.arange(done, len(tokens))
            ).values()
            tokens, done = [*tokens, int(logits[0, -1].argmax())], len(tokens)
        assert tokens == expected and len(set(tokens)) > 8
        model.reset_state()
