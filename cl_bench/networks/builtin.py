"""The entry point of the built-in backbones and encoders. It imports torch only when one of them is built."""

from collections.abc import Iterator
from typing import Any

from ..common.errors import UsageError
from ..plugin.hookspecs import hookimpl
from ..plugin.specs import Backbone, Encoder

_VIT = "vit_base_patch16_224.augreg_in21k"
_MULTILINGUAL = "ibm-granite/granite-embedding-107m-multilingual"
_SUMMARIES = {
    "mlp": "Two hidden layers of 400",
    "mlp-2x100": "Two hidden layers of 100 (Buzzega et al. 2020)",
    "conv": "Four convolutions of 24 to 96 channels",
    "conv-large": "Four convolutions of 128 to 512 channels",
    "resnet18": "ResNet-18, with the 3 x 3 stem that is usual for small images",
    "resnet32": "The ResNet-32 that He et al. (2016) made for CIFAR",
}


def _build(name: str, shape: tuple[int, ...], width: float) -> tuple[Any, int]:
    from torch import nn

    from . import backbones, resnets
    from .wide import Wide

    if ":" in name:
        raise UsageError(f"train.backbone={name} is not allowed, as {name.partition(':')[0]} takes no argument.")
    if name in backbones.MLP_WIDTH:
        features = round(backbones.MLP_WIDTH[name] * width)
        return backbones.mlp(shape, features), features
    backbones.require_image(name, shape)
    if name in backbones.CONV_WIDTH:
        return backbones.conv(shape, round(backbones.CONV_WIDTH[name] * width))
    if name.startswith("resnet"):
        return (
            resnets.resnet18(shape, round(64 * width))
            if name == "resnet18"
            else resnets.resnet32(shape, round(16 * width))
        )
    wide = Wide("wrn-14-1" if name == "wrn" else name, shape, width)  # the bare name is for `plugin check`
    return nn.Sequential(backbones.ChannelsLast(), *wide.encoder(), nn.AdaptiveAvgPool2d(1), nn.Flatten()), wide.top[0]


def _timm_backbone(name: str, shape: tuple[int, ...], width: float) -> tuple[Any, int]:
    from .pretrained import backbone

    return backbone(name, shape, width)


def _timm_encoder(name: str) -> Any:
    from ..encoders.timm_models import Timm

    return Timm(name)


def _unnormalized_encoder(name: str) -> Any:
    model = _timm_encoder(name.partition(":")[2] or _VIT)
    model.mean, model.std = (0.0, 0.0, 0.0), (1.0, 1.0, 1.0)
    return model


def _patch_encoder(name: str) -> Any:
    """A run fits its own to its first experience. This one is fitted to made-up images alone."""
    from ..encoders import patches
    from ..encoders.dead_leaves import SIDE, dead_leaves

    model: Any = patches.PatchEncoder(name, (3, SIDE, SIDE), patches.fit(name, dead_leaves(100, 3).numpy()))
    model.side = SIDE
    return model


def _sentence_encoder(name: str) -> Any:
    from ..encoders.sentences import Sentences

    return Sentences(name)


def _text_encoder(name: str) -> Any:
    from ..encoders.sentences import SentencesAndWords

    return SentencesAndWords(name.partition(":")[2] or _MULTILINGUAL)


@hookimpl
def cl_bench_backbones() -> Iterator[Backbone]:
    for name, summary in _SUMMARIES.items():
        yield Backbone(name=name, summary=summary, build=_build)
    summary = "wrn-14-K and wrn-26-K: the wide residual networks of Mundt et al. (2022), widened by K"
    yield Backbone(name="wrn", summary=summary, build=_build, pattern=r"wrn-(14|26)-[0-9.]+")
    summary = "timm:NAME: a pretrained timm model, or a file of its weights, that is trained further"
    yield Backbone(name="timm", summary=summary, build=_timm_backbone, pretrained=True)


@hookimpl
def cl_bench_encoders() -> Iterator[Encoder]:
    summary = "Whitened patch features of images or spectrograms, which need no download and no pretraining"
    yield Encoder(name="patches", summary=summary, build=_patch_encoder)
    yield Encoder(name="random-patches", summary="The pooled responses of random 5 x 5 filters", build=_patch_encoder)
    summary = "A pretrained timm model, by its name or as a file of its weights"
    yield Encoder(
        name="timm",
        summary=summary,
        build=_timm_encoder,
        pattern=".+",
        default="vit_small_patch14_dinov2.lvd142m",
        default_side=168,
    )
    summary = "unnormalized:NAME: a timm model that is fed pixels in 0..1, as in the code of RanPAC and FeCAM"
    yield Encoder(name="unnormalized", summary=summary, build=_unnormalized_encoder)
    summary = "text:NAME: a sentence model, with counts of its tokens"
    yield Encoder(
        name="text",
        summary=summary,
        build=_text_encoder,
        medium="text",
        default=f"text:{_MULTILINGUAL}",
        default_for_english="text:sentence-transformers/all-MiniLM-L6-v2",
    )
    yield Encoder(
        name="sentences",
        summary="A model of sentence-transformers, by its name or as a folder",
        build=_sentence_encoder,
        pattern=".+",
        medium="text",
    )
