"""The searches behind the defaults, on validation data: `python benchmarks/search.py NAME...`.

Each is kept in `benchmarks/searches`. `runs.py` takes the winners of MSFIRC's and CIFAR-100's from there.
"""

import json
import shlex
import subprocess
import sys
from pathlib import Path

from cl_bench.common.files import write_text

FOLDER = Path(__file__).parent / "searches"
RATES = "strategy.lr=0.003,0.006"
GRIDS = {
    "joint": "strategy.label_smoothing=0,0.1",
    "replay": "strategy.label_smoothing=0,0.1",
    "ewc": "strategy.strength=150,1000",
    **dict.fromkeys(("dgr", "lgm", "curl", "mergan"), "strategy.max_replay=1,4"),
    "vcl": "strategy.weight_decay=0,0.05",
    "openvae": "strategy.class_weight=0.1,1",
}
# A sixth of the data, and a memory in proportion, so that all the trials take less than two hours of one core.
SCALE = "--set scenario.train_size=2000 --set train.memory=83"
MIR = "train.epochs=1 train.batch_size=10 train.optimizer=sgd train.momentum=0 train.schedule=constant train.lr=0.05"
MIR = " ".join(f"--set {option}" for option in (*MIR.split(), "train.normalize=true", "scenario.train_size=5263"))
# A fifth of CIFAR-100, with a memory in proportion, and smaller batches so that there are still enough steps.
FIFTH = "--scenario split-cifar100 --set scenario.train_size=10000 --set train.memory=400 --set train.batch_size=32"
REHEARSAL = {
    "replay": "strategy.replay_ratio=1,2",
    "wa": "strategy.stretch=true,false",
    "derpp": "strategy.alpha=0.1,1",
}
SEARCHES = {
    **{
        f"cifar100-{name}": f"--strategy {name} {FIFTH} --grid strategy.lr=0.001,0.003 --grid {grid}"
        for name, grid in REHEARSAL.items()
    },
    **{
        f"msfirc-{name}": f"--strategy {name} --scenario msfirc {SCALE} --grid {RATES} --grid {grid}"
        for name, grid in GRIDS.items()
    },
    "openvae": "--strategy openvae --scenario split-mnist --jobs 1 --set strategy.class_weight=0.03 "
    "--grid strategy.beta=0.06,0.15 --grid strategy.noise=0.25,0.45 --grid strategy.latent_size=30,60",
    "openvae-weights": "--strategy openvae --scenario split-mnist --jobs 1 --grid strategy.beta=0.15,0.4 "
    "--grid strategy.class_weight=0.01,0.08",
    "mir": f"--strategy mir --scenario split-mnist {MIR} --seeds 2 --grid strategy.current=true,false",
    "blurry-mnist": "--strategy er-ace,finetune --scenario blurry-mnist --set scenario.train_size=20000 "
    "--metric anytime_accuracy --grid strategy.lr=0.03,0.1",
    **{
        f"self-training-{data}": f"--strategy ncm --scenario discover-{data} --grid policy.self_training=0,3"
        for data in ("clinc150", "mnist", "digits")
    },
}


def search(name: str) -> None:
    command = f"tune {SEARCHES[name]}"
    arguments = [*shlex.split(command), "--config", f"runs/{name}.toml", "--json"]
    output = subprocess.run([sys.executable, "-m", "cl_bench", *arguments], stdout=subprocess.PIPE, check=True).stdout
    content = {"command": f"cl-bench {command}", "trials": json.loads(output)["candidates"]}
    write_text(FOLDER / f"{name}.json", json.dumps(content, indent=1) + "\n")


def trials(name: str) -> list[dict]:
    return json.loads((FOLDER / f"{name}.json").read_text(encoding="utf-8"))["trials"]


def winner(name: str) -> dict[str, str]:
    return max(trials(name), key=lambda trial: trial["validation"] or 0)["options"]


if __name__ == "__main__":
    for argument in sys.argv[1:] or SEARCHES:
        search(argument)
