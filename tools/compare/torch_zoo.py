"""Architectures from timm, torchvision and transformers, with seeded weights and small inputs."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

#: A module, and its inputs by name.
Example = tuple[Any, dict[str, Any]]

#: By the side of their images.
TIMM = {
    64: """resnet18 resnet26d resnetblur18 resnetv2_50d_gn seresnet18 ecaresnet26t skresnet18
        resnest14d res2net50_48w_2s gcresnext26ts regnety_002 regnetz_005 dla34 dpn48b selecsls42
        ese_vovnet19b_dw cs3darknet_s hrnet_w18_small repvgg_a0 mobileone_s0 efficientnet_b0
        tf_efficientnet_lite0 mixnet_s mobilenetv3_small_050 mobilenetv4_conv_small ghostnet_050
        lcnet_050 rexnet_100 hardcorenas_a nf_regnet_b0 test_nfnet convnext_atto convnextv2_atto
        inception_next_atto fasternet_t0 starnet_s1 hgnetv2_b0 repghostnet_050 poolformer_s12
        focalnet_tiny_srf mambaout_femto edgenext_xx_small efficientvit_b0 mobilevit_xxs
        mobilevitv2_050 pvt_v2_b0 repvit_m0_9 fastvit_t8 swiftformer_xs xcit_nano_12_p16_224""",
    160: "test_vit test_vit2 test_vit3 test_byobnet",
    224: """deit_tiny_distilled_patch16_224 pit_ti_224 levit_128s convit_tiny tiny_vit_5m_224
        eva02_tiny_patch14_224 gmlp_ti16_224 resmlp_12_224 swin_tiny_patch4_window7_224
        efficientformerv2_s0 visformer_tiny coat_lite_tiny""",
    256: "eca_halonext26ts lambda_resnet26t maxvit_pico_rw_256 swinv2_tiny_window8_256",
}
TORCHVISION = {
    64: """alexnet resnet18 resnext50_32x4d squeezenet1_1 densenet121 googlenet shufflenet_v2_x0_5
        mobilenet_v2 mobilenet_v3_small mnasnet0_5 efficientnet_b0 regnet_x_400mf convnext_tiny
        swin_t swin_v2_t lraspp_mobilenet_v3_large deeplabv3_mobilenet_v3_large""",
    96: "inception_v3",
}

VOCABULARY = 100
LAYERS = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
TEXT = {**LAYERS, "intermediate_size": 96, "vocab_size": VOCABULARY, "pad_token_id": 0}
DECODER = {**TEXT, "num_key_value_heads": 2, "head_dim": 16}
PAIR = {"vocab_size": VOCABULARY, "d_model": 64, "encoder_layers": 2, "decoder_layers": 2}
PAIR |= {"encoder_ffn_dim": 96, "decoder_ffn_dim": 96, "pad_token_id": 0}
T5 = {"vocab_size": VOCABULARY, "d_model": 64, "d_ff": 96, "num_layers": 2, "d_kv": 16}
VISION = {**LAYERS, "intermediate_size": 96, "image_size": 64, "patch_size": 16}
AUDIO = {**TEXT, "conv_dim": [16] * 7, "num_conv_pos_embeddings": 16}

#: The kind of input, the settings and the classes that have them.
TRANSFORMERS: list[tuple[str, dict[str, Any], str]] = [
    (
        "text",
        TEXT,
        """BertModel RobertaModel AlbertModel ElectraModel DistilBertModel MPNetModel DebertaModel
        DebertaV2Model ConvBertModel RoFormerModel ModernBertModel GPT2LMHeadModel GPTNeoXModel
        OPTModel BloomModel FalconModel PhiModel""",
    ),
    (
        "text",
        DECODER,
        """LlamaForCausalLM MistralModel Qwen2Model Qwen3Model Gemma2Model Gemma3TextModel Phi3Model
        Olmo2Model CohereModel Starcoder2Model""",
    ),
    ("text", {**TEXT, "rotary_dim": 8}, "GPTJModel"),
    ("text", {**DECODER, "num_local_experts": 4}, "MixtralModel"),
    ("text", {**TEXT, "state_size": 4}, "MambaModel"),
    ("pair", T5, "T5ForConditionalGeneration"),
    ("pair", PAIR, "BartModel"),
    ("image", VISION, "ViTModel BeitModel Dinov2Model CLIPVisionModel SiglipVisionModel"),
    ("image", {}, "SegformerForSemanticSegmentation"),
    ("image", {"embed_dim": 24, "depths": [2], "num_heads": [2]}, "Swin2SRForImageSuperResolution"),
    ("wave", AUDIO, "Wav2Vec2Model HubertModel WavLMModel"),
    ("speech", {**PAIR, "d_model": 48, "max_source_positions": 30}, "WhisperModel"),
]


def make_inputs(kind: str, side: int = 64) -> dict[str, Any]:
    ids = torch.randint(3, VOCABULARY, (2, 12))
    text = {
        "input_ids": ids,
        "attention_mask": (torch.arange(12) < torch.tensor([[12], [7]])).long(),
    }
    return {
        "text": text,
        "pair": {**text, "decoder_input_ids": ids[:, :5].clone()},
        "image": {"pixel_values": torch.randn(1, 3, side, side)},
        "wave": {"input_values": torch.randn(1, 4000)},
        "speech": {"input_features": torch.randn(2, 80, 60), "decoder_input_ids": ids},
    }[kind]


def settle(model: Any, side: int | None = None) -> Any:
    """Fresh layers often scale by 0 or 1, which would hide a fault. Statistics follow real sums."""
    with torch.no_grad():
        for weight in model.parameters():
            if weight.min() == weight.max():
                weight += torch.randn_like(weight) * 0.1
        norms = [m for m in model.modules() if isinstance(m, torch.nn.BatchNorm2d)]
        if side and norms:
            model.eval()
            for norm in norms:
                norm.train().momentum = 1.0
            model(torch.randn(max(2, 1024 // side), 3, side, side))
    return model.eval()


def from_timm(name: str, side: int, classes: int = 10) -> Example:
    import timm

    model = timm.create_model(name, num_classes=classes)
    return settle(model, side), {"x": torch.randn(1, 3, side, side)}


def from_torchvision(name: str, side: int, classes: int = 10) -> Example:
    import torchvision

    segments = name in torchvision.models.list_models(torchvision.models.segmentation)
    settings = {"weights_backbone": None} if segments else {}
    model = torchvision.models.get_model(name, num_classes=classes, **settings)
    key = next(iter(inspect.signature(model.forward).parameters))
    return settle(model, side), {key: torch.randn(1, 3, side, side)}


def from_transformers(name: str, kind: str, settings: dict[str, Any]) -> Example:
    import transformers

    architecture = getattr(transformers, name)
    model = architecture(architecture.config_class(**settings, use_cache=False))
    return settle(model), make_inputs(kind)


def list_architectures() -> dict[str, Callable[[], Example]]:
    found: dict[str, Callable[[], Example]] = {}
    for library, make, table in [
        ("timm", from_timm, TIMM),
        ("torchvision", from_torchvision, TORCHVISION),
    ]:
        for side, names in table.items():
            found |= {f"{library}.{n}": partial(make, n, side) for n in names.split()}
    for kind, settings, names in TRANSFORMERS:
        found |= {
            f"transformers.{n}": partial(from_transformers, n, kind, settings)
            for n in names.split()
        }
    return found


def build(name: str) -> Example:
    torch.manual_seed(0)
    return ARCHITECTURES[name]()


ARCHITECTURES = list_architectures()
