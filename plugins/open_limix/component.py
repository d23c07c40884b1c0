"""One component: an OpenVAE, and the Weibull tails that say which samples are its own."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from cl_bench.networks import adam

from ..evt import weibull
from ..evt_plus.cues import outlier_probability, outlier_score
from ..openvae_plus.config import OpenVAEPlusConfig
from ..openvae_plus.model import OpenVAEPlus
from ..openvae_plus.regions import fit_region
from ..openvae_plus.rehearsal import Rehearsal
from .config import OpenLIMixConfig

BATCH = 64
HELD_OUT = 4  # one in so many samples is only measured, as a tail of samples that it was trained on would be too tight
WINDOW = 600  # the latest distances of a class that its tails are fitted on
FEWEST = 20  # distances, below which a class takes the tails of the whole component
REPLAYED = 256  # for each class


class Component(nn.Module):
    def __init__(self, features: int, labels: int, config: OpenLIMixConfig, *, whitened: bool) -> None:
        super().__init__()
        own = OpenVAEPlusConfig(latent_size=config.latent_size, tail_size=config.tail_size, denoise=0)
        self.vae = OpenVAEPlus((features,), labels, own, whitened=whitened)
        self._config = config
        self.cues: dict[int, Tensor] = {}
        """For each label, what `measure` gave for its held-out samples."""
        self.tails = torch.zeros(0, 3, 3, dtype=torch.float64)
        """For each region and each cue."""

    @property
    def labels(self) -> list[int]:
        return [region.label for region in self.vae.regions]

    def measure(self, u: Tensor) -> Tensor:
        """(n, regions, cues): the cosine distance of z from the region, and two errors of the reconstruction."""
        z = self.vae.embed(u)
        distances = weibull.cosine_distances(z, torch.stack([region.mean for region in self.vae.regions]).to(z.device))
        drawn = self.vae.decoder.expected(z, u)
        errors = (drawn - u).square().mean(1), 1 - (functional.normalize(drawn) * functional.normalize(u)).sum(1)
        return torch.stack([distances, *(error[:, None].double().expand_as(distances) for error in errors)], 2)

    def novelty(self, u: Tensor) -> Tensor:
        """The EVT score under the class that fits best."""
        return outlier_score(self.measure(u), self.tails.to(u.device))

    def rejection(self, u: Tensor, y: Tensor) -> Tensor:
        """The outlier probability of each sample under its own class, which is 1 if the component lacks that."""
        own = y[:, None] == y.new_tensor(self.labels)
        values = self.measure(u).masked_fill(~own[:, :, None], torch.inf)
        return outlier_probability(outlier_score(values, self.tails.to(u.device)))

    def distance(self, u: Tensor) -> Tensor:
        """K: each sample's squared error, as a multiple of the most that the component accepts."""
        most = max(weibull.Tail(*tail).bound(self._config.rejection) for tail in self.tails[:, 1].tolist())
        return self.measure(u)[:, 0, 1] / max(most, 1e-12)

    def learn(self, u: Tensor, y: Tensor, centres: dict[int, Tensor]) -> None:
        """Train on samples with bounded replay, and fit their classes again. `centres` are those classes' means."""
        order = torch.randperm(len(y), device=y.device)
        held = torch.zeros_like(y, dtype=torch.bool)
        for label in centres:
            held[order[y[order] == label][HELD_OUT - 1 :: HELD_OUT]] = True
        is_new = not set(centres) <= set(self.labels)
        steps = self._config.steps if is_new else self._config.rehearsals * -(-int((~held).sum()) // BATCH)
        self._train(u[~held], y[~held], steps, self._config.rate if is_new else self._config.rate / 4)
        self.eval()._fit(u, y, held if held.any() else ~held, centres)

    @torch.enable_grad()
    def _train(self, u: Tensor, y: Tensor, steps: int, rate: float) -> None:
        vae, rehearsal = self.vae.train(), Rehearsal(self.vae, y.unique().tolist(), REPLAYED)
        optimizer = adam(vae.parameters(), rate)
        for step in range(steps):
            optimizer.param_groups[0]["lr"] = rate * min(1, 2 * (1 - step / steps))
            rows = torch.randint(len(y), (BATCH,), device=y.device)
            x, labels = u[rows], y[rows]
            if (replay := rehearsal.draw(x, labels)) is not None:
                x, labels = torch.cat([x, replay[0]]), torch.cat([labels, replay[1]])
            classification = functional.cross_entropy(vae(x) + rehearsal.log_prior, labels)
            posterior, vae.last = vae.last or (), None
            rehearsal.loss(x, classification, posterior, BATCH).backward()
            optimizer.step()
            optimizer.zero_grad()

    def _fit(self, u: Tensor, y: Tensor, held: Tensor, centres: dict[int, Tensor]) -> None:
        vae, (mean, log_variance) = self.vae, self.vae.encode(u)
        regions = {region.label: region for region in vae.regions}
        for label, centre in centres.items():
            if label not in regions or (y == label).sum() >= FEWEST:
                regions[label] = fit_region(label, mean[y == label], log_variance[y == label], vae.config.tail_size)
            regions[label] = regions[label]._replace(centre=centre)
        vae.regions = list(regions.values())
        measured = self.measure(u[held])
        for label in centres:
            new = measured[y[held] == label, self.labels.index(label)].cpu()
            self.cues[label] = torch.cat([self.cues.get(label, new[:0]).cpu(), new])[-WINDOW:].clone()
        pooled, tails = torch.cat([cues.cpu() for cues in self.cues.values()]), self.tails.tolist()
        tails += [None] * (len(regions) - len(tails))
        for label in centres:
            cues = self.cues[label] if len(self.cues[label]) >= FEWEST else pooled
            name = f"open-limix: class {label}"
            tails[self.labels.index(label)] = [weibull.fit_excess(cue, vae.config.tail_size, name) for cue in cues.T]
        self.tails = torch.tensor(tails, dtype=torch.float64)

    def get_extra_state(self) -> list[Any]:
        return [self.cues, self.tails]

    def set_extra_state(self, state: list[Any]) -> None:
        self.cues, self.tails = dict(state[0]), state[1]
