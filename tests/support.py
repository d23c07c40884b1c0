"""Small scenarios, strategies and files that the tests share."""

import contextlib
import functools
import json
import time
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import psutil
import soundfile
import torch
from PIL import Image

import cl_bench
from cl_bench.common.libraries import import_avalanche
from cl_bench.data import Experience, Sources, Stream
from cl_bench.engine import checkpoint
from cl_bench.interface.config import Train
from cl_bench.planning.registry import Registry

import_avalanche()

from avalanche.benchmarks import nc_benchmark  # noqa: E402
from avalanche.core import SupervisedPlugin  # noqa: E402
from avalanche.training import Naive  # noqa: E402

CPU = torch.device("cpu")


class Stateless(cl_bench.Stateful, SupervisedPlugin):
    """A plugin that can be resumed, as it carries nothing."""

    saved = ()


def run(strategy, scenario="digits-domains", **rest):
    return cl_bench.run(strategy, scenario, **{"preset": "smoke", "quiet": True, "device": "cpu", **rest})


def toy(build, **rest):
    return cl_bench.Strategy(name="toy", summary="A toy", build=lambda config, context: build(context), **rest)


def with_plugins(*plugins, **rest):
    return toy(lambda context: cl_bench.Learner(model=context.backbone(), plugins=plugins), **rest)


def context(shape=(1, 8, 8), labels=10, task_labels=False, **train):
    return cl_bench.Context(
        input_shape=shape, num_labels=labels, train=Train(**train), device=CPU, task_labels=task_labels
    )


def digits(**sizes):
    return Sources().load("digits", **sizes)


def _unlabelled(config, sources):
    """The embedded digits at 16 x 16, large enough for SSIM."""
    data = sources.load("digits", train=300, test=60).map(lambda x: x.repeat(2, 2).repeat(2, 3))
    domains = {"a": data, "b": data.map(np.invert), "c": data.map(lambda x: x[:, :, ::-1].copy())}
    return Stream([Experience(name, domains[name].train, domains[name].test) for name in config.order], data.classes)


class _Order(cl_bench.Config):
    order: str = "ab"


UNLABELLED = cl_bench.Scenario(name="unlabelled", summary="No labels", config=_Order, build=_unlabelled, labels=False)


def without_labels(strategy, order="ab", epochs=8, **options):
    options = {f"strategy.{key}": value for key, value in options.items()}
    budget = {"scenario.order": order, "train.epochs": epochs, "train.batch_size": 32}
    return run(strategy, UNLABELLED, options=budget | options)


def part(record, prefix):
    return {name: value for name, value in weights(record).items() if name.startswith(prefix)}


def numbers(record):
    """All of a record that the seed decides."""
    cost = record.cost.model_dump(exclude={"train_seconds", "eval_seconds", "peak_rss_bytes"})
    return record.model_dump(exclude={"cost"}) | cost


def weights(record):
    state = torch.load(record.folder / "checkpoint.pt", weights_only=True)["trainee"]["model"]
    return {name: value for name, value in state.items() if isinstance(value, torch.Tensor)}


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[name], second[name]) for name in first)


@contextlib.contextmanager
def interrupted(after):
    """Press Ctrl-C once so many checkpoints have been written."""
    save, count = checkpoint.save, iter(range(1, 1000))

    def save_and_stop(*arguments):
        save(*arguments)
        if next(count) == after:
            raise KeyboardInterrupt

    with mock.patch.object(checkpoint, "save", save_and_stop), contextlib.suppress(KeyboardInterrupt):
        yield
        raise AssertionError("the run ended before it could be interrupted")


def stock_benchmark(experiences):
    """Avalanche's own class-incremental benchmark on plain torch data sets."""
    data, sets = digits(), []
    for split in (data.train, data.test):
        sets.append(torch.utils.data.TensorDataset(torch.from_numpy(split.x) / 255, torch.from_numpy(split.y)))
        sets[-1].targets = split.y.tolist()
    return nc_benchmark(*sets, n_experiences=experiences, task_labels=False, shuffle=False)


def stock_strategy(model, plugins, epochs):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        optimizer = torch.optim.Adam(model.parameters(), 1e-3)
        return Naive(
            model=model, optimizer=optimizer, train_mb_size=64, eval_mb_size=256, train_epochs=epochs, plugins=plugins
        )


def write_tone(path, hertz, *, rate=8000, seconds=0.5, channels=1, volume=0.5, **format):
    path.parent.mkdir(parents=True, exist_ok=True)
    wave = volume * np.sin(2 * np.pi * hertz * np.arange(int(rate * seconds)) / rate)
    soundfile.write(path, np.stack([wave] * channels, 1), rate, **format)
    return path


def write_named_datasets(folder, train=200, test=60):
    """Random arrays in the shapes of the named data sets, for tests of wiring. They never leave a test's folder."""
    folder.mkdir(exist_ok=True)
    grey, colour = (28, 28), (32, 32, 3)
    shapes = {
        "mnist": grey,
        "fashion-mnist": grey,
        "kmnist": grey,
        "svhn": colour,
        "cifar10": colour,
        "cifar100": colour,
    }
    for seed, (name, shape) in enumerate(shapes.items()):
        x = np.random.default_rng(seed).integers(0, 256, (train + test, *shape), dtype=np.uint8)
        y = np.arange(train + test) % 10
        np.savez(folder / f"{name}.npz", x_train=x[:train], y_train=y[:train], x_test=x[train:], y_test=y[train:])


def write_spoken_digits(folder, speakers, takes=3):
    for s, speaker in enumerate(speakers):
        for digit in range(10):
            for take in range(takes):
                write_tone(folder / speaker / f"{digit}_{speaker}_{take}.wav", 200 + 350 * digit + 9 * take + 20 * s)


def write_image_folder(folder, names, each=30):
    """The embedded digits as PNG files. `names` maps a digit to the name of its class."""
    data = digits().train
    for label, name in names.items():
        (folder / name).mkdir(parents=True)
        for i, pixels in enumerate(data.of_classes([label]).x[:each]):
            Image.fromarray(pixels[0]).save(folder / name / f"{i:03}.png")
    return folder


def write_flowers(folder):
    """Five classes of noisy colours, in several sizes."""
    noise = np.random.default_rng(0)
    for i, name in enumerate(("daisy", "dandelion", "roses", "sunflowers", "tulips")):
        (folder / name).mkdir(parents=True)
        colour = 200 * np.uint8([i & 1, i >> 1 & 1, i >> 2])
        for n in range(20):
            pixels = colour + noise.integers(0, 55, (20, 24 + n, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / name / f"{n}.png")


def variant(record, *, seed=0, accuracy=None, **changes):
    """A copy of a record as plain data, with dotted keys changed."""
    content = record.model_dump(mode="json")
    changes = {"seed": seed, **({} if accuracy is None else {"metrics.final_accuracy": accuracy}), **changes}
    for key, value in changes.items():
        *path, last = key.split(".")
        functools.reduce(dict.__getitem__, path, content)[last] = value
    return content


def write_records(folder, contents):
    for i, content in enumerate(contents):
        (folder / str(i)).mkdir(parents=True)
        (folder / str(i) / "result.json").write_text(json.dumps(content))
    return folder


def eventually(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def build(name, shape=(1, 8, 8), **options):
    """The learner of a strategy, outside a run."""
    spec = Registry().get(cl_bench.Strategy, name).spec
    return spec.build(spec.config(**options), context(shape))


def write_cub(root, classes=40):
    """A small tree in the layout of CUB-200-2011. Each class has a colour, and its last two files are for testing."""
    noise, names = np.random.default_rng(0), []
    for label in range(classes):
        colour, folder = noise.integers(0, 240, 3), f"{label + 1:03}.Bird_{label}"
        (root / "images" / folder).mkdir(parents=True)
        for n in range(6):
            names.append(f"{folder}/{n}.png")
            Image.fromarray(np.uint8(colour + noise.integers(0, 9, (9, 12, 3)))).save(root / "images" / names[-1])
    (root / "images.txt").write_text("".join(f"{i + 1} {name}\n" for i, name in enumerate(names)))
    (root / "train_test_split.txt").write_text("".join(f"{i + 1} {int(i % 6 < 4)}\n" for i in range(len(names))))
    return root


WORDS = """
import zlib
import cl_bench
from cl_bench.lazy import torch

def build(name):
    class Words(torch.nn.Module):
        def forward(self, texts):
            seeds = [[zlib.crc32(word.encode()) for word in text.lower().split() or [""]] for text in texts]
            draw = lambda seed: torch.randn(24, generator=torch.Generator().manual_seed(seed))
            return torch.stack([torch.stack([draw(seed) for seed in row]).mean(0) for row in seeds])
    return Words()

@cl_bench.hookimpl
def cl_bench_encoders():
    yield cl_bench.Encoder(name="words", summary="A bag of words", build=build, medium="text")
"""


def word_encoder():
    """The settings of a run on text that needs no download."""
    Path("words.py").write_text(WORDS)
    return {"plugins": "words.py", "options": {"scenario.encoder": "words"}}


def queries(topics, each=40, seed=0):
    """A frame of `text` and `label`. Each topic has words of its own."""
    noise = np.random.default_rng(seed)
    rows = [
        (" ".join([topic, topic, *(f"{topic}{i}" for i in noise.integers(0, 6, 2)), f"w{noise.integers(999)}"]), topic)
        for _ in range(each)
        for topic in topics
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


def machines(states=("idle", "loaded", "worn"), each=60, seed=0):
    """A frame with an id, numbers, a category and a label. A state has the same centre in every frame."""
    noise, rows = np.random.default_rng(seed), []
    for state in states:
        centre = np.random.default_rng(list(state.encode())).normal(0, 6, 4)
        for values in (centre + noise.normal(size=(each, 4))).round(2):
            rows.append((*values, noise.choice(["north", "south"]), state))
    frame = pd.DataFrame(rows, columns=["heat", "noise", "power", "drift", "site", "label"]).sample(
        frac=1, random_state=0
    )
    return frame.assign(id=range(1000, 1000 + len(frame))).reset_index(drop=True)


def saved(frame, name):
    frame.to_csv(name, index=False)
    return name


def own(data, strategy=None, **rest):
    """A run on the user's own data, with every default."""
    return cl_bench.run(strategy, data=data, **{"quiet": True, "device": "cpu", **rest})


VIT_FILE = "test_vit.r160_in1k.safetensors"


def tiny_vit():
    """Write the random weights of timm's smallest ViT, and return the options that make it the backbone."""
    import safetensors.torch
    import timm

    safetensors.torch.save_file(timm.create_model("test_vit", num_classes=0).state_dict(), VIT_FILE)
    return {"train.backbone": f"timm:{VIT_FILE}", "scenario.image_size": 32}


def built_in(kind):
    return [entry.spec.name for entry in Registry().entries(kind) if entry.plugin.distribution == "cl-bench"]


_SMALL = {
    "patch-lda": {"strategy.filters": 8},
    "ewc": {"strategy.fisher_samples": 8},
    "gdumb": {"strategy.epochs": 1},
    "openpixelvae": {"strategy.pixel_channels": 3, "strategy.pixel_levels": 2},
    "slca": {"strategy.alignment_epochs": 1},
    "vcl": {"strategy.test_samples": 2},
    "ranpac": {"strategy.projections": 50},
}


def small(strategy):
    """The options with which a built-in strategy runs quickly."""
    return tiny_vit() if strategy == "l2p" else _SMALL.get(strategy, {})
