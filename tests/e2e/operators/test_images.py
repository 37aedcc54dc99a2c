"""Resizing, sampling and detection."""

import numpy as np
import pytest

from tests.e2e.operators.samples import IMAGE, Varied, compare, sample, uniform
from tests.e2e.support import normal


def boxes(*shape):
    corners = uniform(0, 0.6, *shape, 2)
    return np.concatenate([corners, corners + uniform(0.15, 0.4, *shape, 1, 2)[..., 0, :]], -1)


def forward(op, *inputs, **attributes):
    return sample(op, *inputs, gradient=False, **attributes)


def deformable(op, *inputs, **attributes):
    common = {"kernel": (3, 2), "num_filter": 6, "pad": (1, 0), "stride": (2, 1)}
    return sample(f"_contrib_{op}DeformableConvolution", IMAGE, *inputs, **common, **attributes)


def proposals(op, batch, **attributes):
    sizes = np.float32([[80, 100, 1], [70, 112, 0.5]])[:batch]
    inputs = uniform(0, 1, batch, 12, 5, 7), normal(batch, 24, 5, 7) / 4, sizes
    return forward(op, *inputs, scales=(2, 4), rpn_post_nms_top_n=40, **attributes)


PICTURE = np.uint8(uniform(0, 255, 6, 8, 3))
ROWS = np.concatenate(
    [
        np.floor(uniform(-1, 3, 2, 40, 1)),
        uniform(-0.1, 1, 2, 1, 40).reshape(2, 40, 1),
        boxes(2, 40),
    ],
    -1,
)
REGIONS = np.float32(
    [[0, 1, 2, 12.3, 9], [1, -3, 4.4, 25, 16], [1, 6, 6, 6.5, 7], [0, 30, 30, 40, 40]]
)
OBJECTS = np.concatenate([np.float32([[[0], [2], [1]], [[1], [-1], [-1]]]), boxes(2, 3)], -1)
OBJECTS[1, 1:] = -1
ANCHORS = boxes(1, 50)
BILINEAR = {"sample_type": "bilinear", "num_filter": 4, "num_args": 1}
DEFORMABLE_POOLING, GROUPS = (
    "_contrib_DeformablePSROIPooling",
    {"group_size": 2, "spatial_scale": 0.5},
)
RESIZE = "_contrib_BilinearResize2D"

SAMPLES = [
    sample(RESIZE, IMAGE, height=12, width=5),
    sample(RESIZE, IMAGE, height=3, width=20, align_corners=False),
    sample(RESIZE, IMAGE, scale_height=2.0, scale_width=0.5),
    sample(RESIZE, IMAGE, scale_height=2.0, scale_width=3.0, mode="odd_scale"),
    # MXNet's backward pass writes out of bounds here.
    forward(RESIZE, IMAGE, normal(1, 1, 4, 11), mode="like"),
    *[sample(RESIZE, (1, 2, 6, 7), mode=f"to_{mode}") for mode in ["even_down", "odd_up"]],
    sample("_contrib_AdaptiveAvgPooling2D", IMAGE, output_size=(3, 4)),
    *[sample("UpSampling", IMAGE, (4, 1, k, k), scale=s, **BILINEAR) for s, k in [(2, 4), (3, 5)]],
    forward("_image_to_tensor", PICTURE),
    sample("_image_normalize", (2, 3, 4, 5), mean=(0.1, 0.2, 0.3), std=(2, 3, 4)),
    forward("_image_crop", PICTURE, x=1, y=2, width=5, height=3),
    *[forward(f"_image_flip_{way}", PICTURE) for way in ["left_right", "top_bottom"]],
    forward("_image_resize", np.float32(PICTURE), size=(11, 4)),
    forward("_image_resize", PICTURE, size=(4,), keep_ratio=True, interp=0),
    sample("BilinearSampler", IMAGE, Varied(uniform(-1.3, 1.3, 2, 2, 5, 6))),
    sample("GridGenerator", (2, 6), transform_type="affine", target_shape=(3, 4)),
    sample("GridGenerator", (2, 2, 3, 4), transform_type="warp"),
    sample(
        "SpatialTransformer",
        *[IMAGE, Varied(normal(2, 6) / 2)],
        target_shape=(5, 4),
        transform_type="affine",
        sampler_type="bilinear",
    ),
    deformable("", (2, 12, 4, 8), (6, 4, 3, 2), (6,)),
    deformable("", (2, 24, 4, 8), (6, 2, 3, 2), no_bias=True, num_group=2, num_deformable_group=2),
    # On a CPU, MXNet has no gradient for this one.
    deformable("Modulated", (2, 12, 4, 8), (2, 6, 4, 8), (6, 4, 3, 2), (6,), gradient=False),
    *[
        sample("_contrib_ROIAlign", IMAGE, REGIONS, pooled_size=(3, 2), spatial_scale=0.5, **more)
        for more in [{}, {"sample_ratio": 2}, {"aligned": True}]
    ],
    sample(
        "_contrib_ROIAlign",
        *[(2, 8, 7, 9), REGIONS],
        pooled_size=(2, 2),
        spatial_scale=0.5,
        position_sensitive=True,
    ),
    sample("ROIPooling", IMAGE, REGIONS, pooled_size=(3, 2), spatial_scale=0.5),
    sample(
        "_contrib_PSROIPooling",
        (2, 8, 7, 9),
        REGIONS,
        pooled_size=2,
        output_dim=2,
        spatial_scale=0.5,
    ),
    sample(
        DEFORMABLE_POOLING,
        (2, 8, 7, 9),
        REGIONS,
        pooled_size=3,
        output_dim=2,
        no_trans=True,
        **GROUPS,
    ),
    sample(
        DEFORMABLE_POOLING,
        (2, 16, 7, 9),
        REGIONS,
        (4, 4, 2, 2),
        pooled_size=4,
        output_dim=4,
        part_size=2,
        sample_per_part=2,
        trans_std=0.1,
        gradient=False,
        **GROUPS,
    ),
    sample("Correlation", IMAGE, IMAGE, max_displacement=3, stride2=2, pad_size=2),
    sample("Correlation", IMAGE, IMAGE, kernel_size=3, stride1=2, pad_size=1, is_multiply=False),
    forward("_contrib_bipartite_matching", normal(2, 5, 4), threshold=0.2, outputs=2),
    forward(
        "_contrib_bipartite_matching", normal(4, 6), threshold=1, is_ascend=True, topk=1, outputs=2
    ),
    sample("_contrib_box_nms", ROWS, overlap_thresh=0.3),
    sample("_contrib_box_nms", ROWS, overlap_thresh=0.2, id_index=0, topk=25, valid_thresh=0.1),
    forward("_contrib_box_nms", ROWS[0], id_index=0, force_suppress=True, background_id=1),
    forward("_contrib_box_nms", ROWS, in_format="center"),
    forward("_contrib_box_nms", ROWS, out_format="center"),
    *[
        forward("_contrib_box_iou", boxes(2, 3), boxes(5), format=form)
        for form in ["corner", "center"]
    ],
    forward("_contrib_box_decode", normal(2, 50, 4), ANCHORS, std0=0.1, std3=0.2),
    forward("_contrib_box_decode", normal(2, 50, 4), ANCHORS, clip=0.5, format="corner"),
    forward(
        "_contrib_box_encode",
        *[np.float32([[1, 0, -1, 1]]), np.float32([[2, 0, 1, 1]]), boxes(1, 4), boxes(1, 3)],
        *[normal(4), uniform(0.1, 0.2, 4)],
        outputs=2,
    ),
    forward("_contrib_MultiBoxPrior", IMAGE, sizes=(0.5, 0.2), ratios=(1, 2, 0.5), clip=True),
    forward("_contrib_MultiBoxPrior", IMAGE, ratios=(2, 3), steps=(0.1, 0.2), offsets=(0, 0.3)),
    *[
        forward(
            "_contrib_MultiBoxDetection", uniform(0, 1, 2, 4, 50), normal(2, 200), ANCHORS, **more
        )
        for more in [{}, {"threshold": 0.8, "force_suppress": True, "clip": False}, {"nms_topk": 9}]
    ],
    *[
        forward("_contrib_MultiBoxTarget", ANCHORS, OBJECTS, normal(2, 4, 50), outputs=3, **more)
        for more in [{}, {"negative_mining_ratio": 3, "overlap_threshold": 0.4}]
    ],
    proposals("_contrib_Proposal", 1, output_score=True, outputs=2),
    proposals("_contrib_Proposal", 1, rpn_pre_nms_top_n=30, threshold=0.4, iou_loss=True),
    proposals("_contrib_MultiProposal", 2, rpn_min_size=30),
]


@pytest.mark.parametrize("case", SAMPLES)
def test_operator(tmp_path, case):
    compare(tmp_path, case)
