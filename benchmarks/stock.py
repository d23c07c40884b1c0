"""Avalanche's own strategies in cl-bench, and in a plain script: `python benchmarks/stock.py`. It needs MNIST.

Both have the same network, samples and recipe. Times are of whole processes, imports and exams included.
"""

import json
import sys
import tempfile
from pathlib import Path

import timings

EPOCHS, SEEDS = 2, 3
ARGUMENTS = {
    "DER": {"mem_size": 500},
    "ER_ACE": {"mem_size": 500},
    "Replay": {"mem_size": 500},
    "LwF": {"alpha": 1.0, "temperature": 2.0},
    "EWC": {"ewc_lambda": 1.0},
}


def plain(name: str, seed: int) -> float:
    """As Avalanche's examples are written: images are made tensors one by one, by a transform."""
    import torch
    from avalanche import training
    from avalanche.benchmarks import benchmark_from_datasets
    from avalanche.benchmarks.utils import _make_taskaware_classification_dataset as classification_dataset
    from PIL import Image
    from torchvision.transforms import ToTensor

    from cl_bench import data, networks

    class Images(torch.utils.data.Dataset):
        def __init__(self, samples: data.Samples) -> None:
            self.x, self.targets = samples.x, samples.y.tolist()

        def __len__(self) -> int:
            return len(self.targets)

        def __getitem__(self, row: int) -> tuple[Image.Image, int]:
            return Image.fromarray(self.x[row, 0]), self.targets[row]

    parts = data.class_incremental(data.Sources().load("mnist"), 5)
    streams = {
        split: [
            classification_dataset(Images(getattr(one, split)), transform=ToTensor(), task_labels=0) for one in parts
        ]
        for split in ("train", "test")
    }
    benchmark = benchmark_from_datasets(**streams)
    torch.manual_seed(seed)
    model = networks.classifier("mlp", (1, 28, 28), 10)
    strategy = getattr(training, name)(
        model=model,
        optimizer=torch.optim.AdamW(model.parameters(), 3e-3, weight_decay=0),
        criterion=torch.nn.CrossEntropyLoss(),
        plugins=[networks.Schedule("one-cycle")],
        train_mb_size=128,
        train_epochs=EPOCHS,
        eval_mb_size=500,
        **ARGUMENTS[name],
    )
    for done, experience in enumerate(benchmark.train_stream, 1):
        strategy.train(experience)
        results = strategy.eval(benchmark.test_stream[:done])
    return sum(value for key, value in results.items() if key.startswith("Top1_Acc_Exp/eval")) / 5


def compare(name: str, folder: Path) -> dict[str, dict[str, list[float]]]:
    options = " ".join(f"--set strategy.{key}={value}" for key, value in ARGUMENTS[name].items())
    command = f"run --strategy avalanche:{name} --scenario split-mnist --set train.epochs={EPOCHS} {options} --json"
    ours = [timings.command(f"{command} --threads 1 --seed {seed}", folder) for seed in range(SEEDS)]
    theirs = [timings.usage(Path(__file__).absolute(), name, seed) for seed in range(SEEDS)]
    return {
        "ours": {
            "seconds": [one.seconds for one in ours],
            "accuracy": [json.loads(one.printed)["metrics"]["final_accuracy"] for one in ours],
        },
        "plain": {
            "seconds": [one.seconds for one in theirs],
            "accuracy": [float(one.printed.split()[-1]) for one in theirs],
        },
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        print(plain(sys.argv[1], int(sys.argv[2])))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            timings.store("stock", {"strategies": {name: compare(name, Path(scratch)) for name in ARGUMENTS}})
