"""The plain decoder. `cl_bench.networks.PixelDecoder` has the same three methods, and can take its place."""

import torch
from torch import Tensor, nn

from cl_bench.data import eval_batch_size
from cl_bench.networks import reconstruction_loss, vae_decoder


class PlainDecoder(nn.Module):
    """Given z, the values are independent: Bernoulli for pixels, and Gaussian for feature vectors."""

    def __init__(self, backbone: str, features: int, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.network = vae_decoder(backbone, features, shape)
        self._at_once = eval_batch_size(shape)

    def loss(self, z: Tensor, x: Tensor) -> Tensor:
        return reconstruction_loss(self.network(z), x, logits=True)

    def expected(self, z: Tensor, x: Tensor | None = None) -> Tensor:
        drawn: Tensor = self.network(z)
        return drawn.sigmoid() if drawn.ndim == 4 else drawn

    def sample(self, z: Tensor) -> Tensor:
        """The mean stands for a draw, as is usual."""
        return torch.cat([self.expected(part) for part in z.split(self._at_once)])
