"""A trained model with its transform and its scorer as one torch function of one sample, for export."""

import torch
from torch import Tensor, nn

from ..model import BLANK_SCORE, TrainedModel


class Served(nn.Module):
    """It holds its parts in a closure, so that only the tensors that an answer needs are exported."""

    def __init__(self, model: TrainedModel, scorer: str | None) -> None:
        super().__init__()
        transform, network = model.transform, model.network
        taught = torch.tensor(model.taught)
        judge = model.scorers[scorer] if scorer else None

        def answer(given: Tensor) -> tuple[Tensor, Tensor]:
            x, blank = transform.serve(given)
            sound = transform.standardize.is_valid(x)
            x = torch.where(sound.view(-1, *[1] * (x.ndim - 1)), x, 0.0)
            score = torch.zeros(1) if judge is None else judge.score(network, x).float()
            logits, score = model.judge(network(x)[:, taught].float(), score, scorer)
            return logits, torch.where(~sound | blank, BLANK_SCORE, score)

        self.answer = answer

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        logits, score = self.answer(x[None])
        return logits[0], score[0]
