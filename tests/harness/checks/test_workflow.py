"""The steps of the workflow that verifies entries and builds the site."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import yaml

from cl_bench.storage.bundle import read_verdict

ROOT = Path(__file__).parents[3]
JOBS = yaml.safe_load((ROOT / ".github/workflows/leaderboard.yml").read_text())["jobs"]


def test_a_verdict_that_is_sent_along_fails_the_step_that_lists_the_entries(monkeypatch):
    shutil.copytree(ROOT / ".ci", ".ci")
    shutil.copytree(ROOT / "entries/der", "entries/der")
    monkeypatch.setenv("GITHUB_OUTPUT", "outputs")
    step = ["bash", "-e", "-c", JOBS["entries"]["steps"][-1]["run"]]  # as GitHub runs it
    assert (subprocess.run(step).returncode, Path("outputs").read_text()) == (0, 'names=["der"]\n')
    Path("entries/der.verdict.json").write_text("{}")
    assert subprocess.run(step, capture_output=True).returncode == 1


def test_no_job_takes_a_file_from_one_that_ran_an_entry():
    used = [step.get("uses", "") for job in JOBS.values() for step in job["steps"]]
    assert not [action for action in used if "download-artifact" in action or "cache" in action]
    assert JOBS["publish"]["steps"][-1]["with"]["artifact_name"] == "${{ needs.site.outputs.artifact }}"


def test_each_verdict_follows_from_its_own_job_alone():
    ends = {"same": ("success", "success"), "close": ("success", "skipped"), "wrong": ("failure", "success")}
    names, last_step = [*ends, "lost"], JOBS["rerun"]["steps"][-1]["name"]
    for name in names:
        shutil.copytree(ROOT / "entries/der", f"entries/{name}")
    jobs = [
        {
            "name": JOBS["rerun"]["name"].replace("${{ matrix.name }}", name),
            "conclusion": job,
            "steps": [{"name": last_step, "conclusion": step}],
        }
        for name, (job, step) in ends.items()
    ]
    Path("jobs").write_text("\n".join(map(json.dumps, jobs)))
    subprocess.run([sys.executable, ROOT / ".ci/entries", "verdicts", json.dumps(names), "jobs"], check=True)
    verdicts = [read_verdict(Path("entries", name)) for name in names]
    assert [(one.status, bool(one.problems)) for one in verdicts] == [
        ("reproduced", False),
        ("checked", False),
        ("reported", True),
        ("reported", True),
    ]
