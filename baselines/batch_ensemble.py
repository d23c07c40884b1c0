"""Only the first experience trains the shared weights. Without task ids, a router picks the member."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field

import cl_bench
from cl_bench import networks

from .generative import Autoencoding


@cl_bench.strategy("batch-ensemble", needs=("boundaries",), offers=("classify", "embed", "reconstruct"), version=2)
class BatchEnsemble(cl_bench.Method):
    """Shared slow weights, and rank-one factors for each experience (Wen et al. 2020)."""

    class Options(Autoencoding):
        removed: ClassVar[Mapping[str, str]] = {"patches": "Set scenario.encoder=patches, or strategy.router=patches."}

        router: Literal["layers", "patches", "random-patches"] = Field(
            default="layers",
            description="Ours: without task ids, Gaussians pick a sample's member. They read the first member's "
            "layers, or fixed patch features, which are a privilege.",
        )
        vote: float | None = Field(
            default=None,
            ge=0,
            le=1e6,
            description="Ours: the weight of the router's classifier in the answer. Default: 0, or 0.15 on patches.",
        )
        speed: float = Field(
            default=10.0, gt=0, le=1e3, description="How many times faster the rank-one factors learn."
        )
        width: float = Field(
            default=1.0, ge=0.1, le=16, description="The factor on the size of the classifier's layers."
        )

    def learner(self) -> cl_bench.Learner:
        from .models.ensemble import Autoencoders, Classifiers, MemberVAE, make_rank_one

        config, context, shape = self.config, self.context, self.context.input_shape
        if context.num_labels is None:
            vae = MemberVAE(context.train.backbone, shape, *config.vae(labelled=False))
            make_rank_one(vae, config.speed)
            ensemble = Autoencoders(vae, networks.make_router(config.router, vae.encoder[0], shape, 0))
            for reader in (vae.encoder, ensemble.router.features):
                networks.blind(reader, context.target_channels)
            self._model: Any = ensemble
            return cl_bench.Learner(model=ensemble, plugins=[self], criterion=lambda loss, _: loss.mean())
        first = context.backbone(width=config.width, multi_head=False)
        make_rank_one(first.get_submodule("body"), config.speed)
        router = networks.make_router(config.router, first.get_submodule("body"), shape, config.vote)
        self._model = networks.task_aware(Classifiers, context.task_labels)(first, router)
        return cl_bench.Learner(model=self._model, plugins=[self])

    # Before Avalanche updates its optimizer, which then finds the new parameters.
    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        strategy.model.begin()

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if self._routes:
            first = strategy.model.members[0]
            network = first.body if self.context.num_labels else first.encoder[0]
            strategy.model.router.learn(strategy.experience.dataset, network)

    @property
    def _routes(self) -> bool:
        return not (self.context.task_labels and self.context.num_labels)

    def details(self) -> dict[str, Any]:
        additions = [f"our router on {self.config.router}"] + ["our vote"] * (self._model.router.vote > 0)
        return {"additions": additions} if self._routes else {}
