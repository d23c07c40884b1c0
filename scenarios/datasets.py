"""The named data sets."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import cl_bench

if TYPE_CHECKING:
    from cl_bench.data import ArrayData


def _torchvision(name: str) -> Callable[[Path], ArrayData]:
    def fetch(folder: Path) -> ArrayData:
        from torchvision import datasets

        from cl_bench.data import from_arrays

        if name == "SVHN":
            train, test = (datasets.SVHN(folder, split=split, download=True) for split in ("train", "test"))
            return from_arrays(train.data, train.labels, test.data, test.labels)
        train, test = (getattr(datasets, name)(folder, train=flag, download=True) for flag in (True, False))
        return from_arrays(train.data, train.targets, test.data, test.targets)

    return fetch


def _digits(_: Path) -> ArrayData:
    from sklearn.datasets import load_digits

    from cl_bench.data import from_arrays

    digits = load_digits()
    return from_arrays(digits.images / 16, digits.target)


def _photo_patches(_: Path) -> ArrayData:
    import numpy as np
    from sklearn.datasets import load_sample_images

    from cl_bench.data import from_arrays

    photos = np.array(load_sample_images().images)[:, :416]  # (2, 416, 640, 3): 13 x 20 tiles of 32
    tiles = photos.reshape(2, 13, 32, 20, 32, 3).transpose(0, 1, 3, 2, 4, 5).reshape(-1, 32, 32, 3)
    return from_arrays(tiles, np.repeat(["china", "flower"], len(tiles) // 2))


def _audiomnist(folder: Path) -> ArrayData:
    from .speech import AUDIOMNIST_TEST, read_spoken_digits

    return read_spoken_digits(folder, AUDIOMNIST_TEST)


def _fsdd(folder: Path) -> ArrayData:
    from .speech import FSDD_TEST, read_spoken_digits

    return read_spoken_digits(folder, FSDD_TEST)


@cl_bench.hookimpl
def cl_bench_datasets() -> Iterator[cl_bench.Dataset]:
    for name, title, summary in (
        ("mnist", "MNIST", "Handwritten digits, 28 x 28 (LeCun, Cortes and Burges)"),
        ("fashion-mnist", "FashionMNIST", "Clothes, 28 x 28 (Xiao, Rasul and Vollgraf)"),
        ("kmnist", "KMNIST", "Kuzushiji characters, 28 x 28 (CODH, from NIJL's Kuzushiji Dataset)"),
        ("svhn", "SVHN", "House numbers, 32 x 32 colour (Netzer et al.; for non-commercial use)"),
        ("cifar10", "CIFAR10", "Ten kinds of object, 32 x 32 colour (Krizhevsky)"),
        ("cifar100", "CIFAR100", "A hundred kinds of object, 32 x 32 colour (Krizhevsky)"),
    ):
        yield cl_bench.Dataset(name=name, summary=summary, fetch=_torchvision(title), canonical_order="cifar" in name)
    yield cl_bench.Dataset(
        name="digits", summary="scikit-learn's 1,797 handwritten digits, 8 x 8", fetch=_digits, embedded=True
    )
    yield cl_bench.Dataset(
        name="photo-patches",
        summary="520 tiles of scikit-learn's two sample photographs, for use as unknowns",
        fetch=_photo_patches,
        embedded=True,
    )
    yield cl_bench.Dataset(
        name="audiomnist",
        summary="Spoken digits from 60 speakers (Becker et al.)",
        read=_audiomnist,
        source="https://github.com/soerenab/AudioMNIST (its folder data)",
    )
    yield cl_bench.Dataset(
        name="fsdd",
        summary="The Free Spoken Digit Dataset: 6 speakers (CC BY-SA 4.0)",
        read=_fsdd,
        source="https://github.com/Jakobovski/free-spoken-digit-dataset (its folder recordings)",
    )
    yield cl_bench.Dataset(
        name="flowers",
        summary="TensorFlow's flower photos: daisy, dandelion, roses, sunflowers and tulips (CC BY 2.0)",
        source="https://www.tensorflow.org/datasets/catalog/tf_flowers (the five folders of flower_photos.tgz)",
    )
