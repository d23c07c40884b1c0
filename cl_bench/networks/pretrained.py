"""A pretrained timm model as a backbone that is trained further."""

import torch
from torch import Tensor, nn

from ..common.errors import UsageError, one_line
from ..encoders.timm_models import Timm
from .backbones import Normalize, require_image


class _Colour(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.expand(-1, 3, -1, -1)


def backbone(name: str, shape: tuple[int, ...], width: float) -> tuple[nn.Sequential, int]:
    require_image(name, shape)
    if width != 1:
        raise UsageError(f"train.backbone={name} is pretrained, so its width cannot change. Leave strategy.width at 1.")
    model = Timm(name)
    if model.doubt:
        raise UsageError(model.doubt)
    body = nn.Sequential(nn.Sequential(_Colour(), Normalize((model.mean, model.std))), model)
    try:
        model.set_input_size(*shape[1:])
        with torch.no_grad():
            body.eval()(torch.zeros(1, *shape))
    except (AssertionError, RuntimeError, ZeroDivisionError) as error:
        raise UsageError(
            f"{name} cannot take images of {shape[1]} x {shape[2]} ({one_line(error)}). "
            f"Set scenario.image_size={model.side}."
        ) from error
    return body.train(), model.features
