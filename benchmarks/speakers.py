"""Spoken digits, with each training speaker held out in turn: `python benchmarks/speakers.py`.

It needs `fsdd` in CL_BENCH_DATA. No recording of the test speaker is read, so these figures may choose a default.
"""

import os
import tempfile
from pathlib import Path

import timings
from runs import RUNS

import cl_bench
from cl_bench_scenarios.speech import FSDD_TEST

COMPARED = [RUNS[f"split-fsdd/{label}"] for label in ("patch-lda", "openvae-plus-patches", "dgr-patches")]


def speaker_of(recording: Path) -> str:
    return recording.stem.split("_")[1]


def accuracies(recordings: list[Path], held_out: str) -> dict[str, float | None]:
    """The speaker who is held out takes the test speaker's name, and with it that place in the scenario."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "fsdd")
        folder.mkdir()
        for recording in recordings:
            (folder / recording.name.replace(held_out, FSDD_TEST[0])).symlink_to(recording)
        settings = {"data_dir": scratch, "out": Path(scratch, "runs"), "threads": 1, "quiet": True}
        records = {
            run.label: cl_bench.run(run.strategy, run.scenario, options=run.all_options, **settings) for run in COMPARED
        }
        return {label: record.metrics.final_accuracy for label, record in records.items()}


def main() -> None:
    found = Path(os.environ["CL_BENCH_DATA"], "fsdd").resolve().rglob("*.wav")
    recordings = [recording for recording in found if speaker_of(recording) not in FSDD_TEST]
    speakers = sorted(set(map(speaker_of, recordings)))
    timings.store("speakers", {"held_out": {speaker: accuracies(recordings, speaker) for speaker in speakers}})


if __name__ == "__main__":
    main()
