"""Only the first experience trains the shared weights. Without task ids, a router picks the member."""

from types import MappingProxyType
from typing import Any, Literal

from pydantic import Field

import cl_bench
from cl_bench import networks

from .generative import Autoencoding


@cl_bench.strategy("batch-ensemble", needs=("boundaries",), offers=("classify", "embed", "reconstruct"), version=2)
class BatchEnsemble(cl_bench.Method):
    """Shared slow weights, and rank-one factors for each experience (Wen et al. 2020)."""

    class Options(Autoencoding):
        formerly = MappingProxyType({"patches": "random"})

        patches: Literal["whitened", "random"] = Field(
            default="whitened", description="The router's features for labelled images from 16 x 16 up."
        )
        vote: float = Field(
            default=0.15, ge=0, le=100, description="On whitened patches, the weight of the router in the answer."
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
            ensemble = Autoencoders(vae, networks.FeatureRouter(shape))
            for reader in (vae.encoder, ensemble.router.features):
                networks.blind(reader, context.target_channels)
            return cl_bench.Learner(model=ensemble, plugins=[self], criterion=lambda loss, _: loss.mean())
        first = context.backbone(width=config.width, multi_head=False)
        make_rank_one(first.get_submodule("body"), config.speed)
        router = networks.FeatureRouter(shape, config.patches, config.vote)
        model = networks.task_aware(Classifiers, context.task_labels)(first, router)
        return cl_bench.Learner(model=model, plugins=[self])

    # Before Avalanche updates its optimizer, which then finds the new parameters.
    def after_train_dataset_adaptation(self, strategy: Any, **kwargs: Any) -> None:
        strategy.model.begin()

    def after_training_exp(self, strategy: Any, **kwargs: Any) -> None:
        if not (self.context.task_labels and self.context.num_labels):
            strategy.model.router.learn(strategy.experience.dataset)
