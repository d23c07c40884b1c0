"""Options that the built-in scenarios share."""

from pydantic import Field

import cl_bench

# Adam pushes the logits of classes not yet taught down without end, and when their turn comes, the network lowers the
# loss by switching its features off. Label smoothing gives those logits a floor.
MANY_CLASSES: dict[str, object] = {"train.label_smoothing": 0.1}


class Sized(cl_bench.Config):
    train_size: int | None = Field(
        default=None, ge=20, description="Take only the first so many training samples of a set."
    )
    test_size: int | None = Field(default=None, ge=10, description="Take only the first so many test samples of a set.")


def sizes(train: int, test: int) -> dict[str, object]:
    return {"scenario.train_size": train, "scenario.test_size": test}


def budget(backbone: str, epochs: int, batch_size: int) -> dict[str, object]:
    return {"train.backbone": backbone, "train.epochs": epochs, "train.batch_size": batch_size}
