import torch
from torch.nn import functional

from cl_bench.data import augment
from support.records import same, weights
from support.runs import run


def test_each_image_gets_its_own_crop_and_flip():
    x = torch.rand(200, 3, 16, 16)
    found = set()
    for image, result in zip(functional.pad(x, (2,) * 4), augment(x, "crop-flip"), strict=True):
        crops = {(i, j): image[:, i : i + 16, j : j + 16] for i in range(5) for j in range(5)}
        (match,) = [
            (*place, flip)
            for place, crop in crops.items()
            for flip in (0, 1)
            if torch.equal(crop.flip(2) if flip else crop, result)
        ]
        found.add(match)
    assert len(found) > 40


def test_a_flip_alone_moves_nothing_else():
    x = torch.rand(40, 1, 5, 7)
    flipped = (augment(x, "flip") == x.flip(3)).flatten(1).all(1)
    assert 10 < flipped.sum() < 30


def test_augmentation_is_seeded_and_changes_training():
    first, second = (run("finetune", options={"train.augment": "crop"}, out=out) for out in "ab")
    assert same(weights(first), weights(second))
    assert not same(weights(first), weights(run("finetune")))
