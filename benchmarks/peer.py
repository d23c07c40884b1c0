"""Time DER++ on Seq-MNIST as a whole command, here and in Mammoth (Boschini et al. 2022), in turn on one thread.

`python benchmarks/peer.py FOLDER` takes a checkout of Mammoth that runs with this Python, and has its MNIST already.
Take its commit 84136c2: later ones load CLIP when they start, which is no part of this job.
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import fmean, median

import timings
from runs import SEQ_MNIST

ROUNDS = 3
AGREEMENT = 0.03
THEIRS = (
    "--model derpp --dataset seq-mnist --buffer_size 500 --lr 0.03 --alpha 1 --beta 0.5 --n_epochs 1 "
    "--batch_size 10 --minibatch_size 10 --num_workers 0 --non_verbose 1"
)
# Its main.py asks for two threads, whatever the environment says.
ON_ONE_THREAD = "import runpy, torch; torch.set_num_threads = int; runpy.run_path('main.py', run_name='__main__')"


def ours(seed: int) -> tuple[float, float]:
    """The seconds, and the final accuracy."""
    options = " ".join(f"--set {key}={value}" for key, value in SEQ_MNIST.items())
    with tempfile.TemporaryDirectory() as folder:
        line = f"run --strategy derpp --scenario split-mnist {options} --seed {seed} --device cpu --threads 1 --json"
        used = timings.command(line, Path(folder))
    return used.seconds, json.loads(used.printed)["metrics"]["final_accuracy"]


def theirs(seed: int, checkout: Path) -> tuple[float, float]:
    used = timings.usage("-c", ON_ONE_THREAD, *THEIRS.split(), "--seed", seed, folder=checkout)
    return used.seconds, float(re.findall(r"\[Class-IL\]: ([0-9.]+)", used.printed + used.said)[-1]) / 100


def main(checkout: Path) -> None:
    rounds = [{"ours": ours(seed), "mammoth": theirs(seed, checkout)} for seed in range(ROUNDS)]
    figures = {
        name: {"seconds": median(one[name][0] for one in rounds), "accuracy": fmean(one[name][1] for one in rounds)}
        for name in rounds[0]
    }
    if abs(figures["ours"]["accuracy"] - figures["mammoth"]["accuracy"]) > AGREEMENT:
        sys.exit(f"They differ in accuracy: {figures}")
    commit = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=checkout, capture_output=True, text=True)
    timings.store("peer", figures | {"rounds": ROUNDS, "commit": commit.stdout.strip(), "command": THEIRS})
    print(figures)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
