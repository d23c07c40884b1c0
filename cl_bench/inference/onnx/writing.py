"""Building the file, checking it against `predict`, and writing it."""

import json
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnx import helper

from ...common.console import say
from ...common.errors import UsageError, one_line
from ...common.files import atomic, write_text
from ...data.arrays import concatenate
from ...io.media import Array
from ...reporting.privacy import what_is_held
from ..inputs import read_given
from ..kept_threshold import Threshold
from ..model import BLANK_SCORE, TrainedModel
from .graph import Graph
from .inputs import Inputs, add_inputs
from .served import Served

CHECKED = 200  # samples


def _examples(model: TrainedModel) -> Array:
    """From the validation samples if they were kept, or else from draws of each class."""
    parts, gaussians = model.saved.validation(), model.calibration.gaussians
    known = (concatenate(parts) if parts else gaussians.draws(model.context.input_shape, model.transform)).x
    return model.transform.examples(np.asarray(known[:: -(-len(known) // CHECKED)]) if len(known) else None)


def _answers(graph: Graph, model: TrainedModel, scorer: str | None, inputs: Inputs, example: Array) -> tuple[str, str]:
    is_image = example.dtype == np.uint8
    # Two unlike sides, or the exporter would take them for one.
    x = torch.zeros(37, 41, 3, dtype=torch.uint8) if is_image else torch.from_numpy(example.copy())
    what = f"{model.record.strategy.name} with the scorer {scorer}"
    advice = "Try another --scorer. A model can be exported if no `if` or loop of it depends on a tensor's values."
    logits, score = graph.for_each(graph.traced(Served(model, scorer), [x], 2 * is_image, what, advice), inputs.x)
    if inputs.blank is not None:
        score = graph.node("Where", inputs.blank, graph.constant(BLANK_SCORE, np.float32), score)
    return logits, score


def _check(content: bytes, model: TrainedModel, limit: Threshold, inputs: Inputs) -> int:
    """Returns the number of samples that were compared."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    try:
        session = onnxruntime.InferenceSession(content, options)
        outputs = [session.run(None, feed) for feed, _ in inputs.trials]
    except Exception as error:  # its errors have no common base
        raise UsageError(f"ONNX Runtime cannot run this model ({one_line(error)}). Try another --scorer.") from error
    logits, scores = (np.concatenate(column) for column in zip(*outputs, strict=True))
    with warnings.catch_warnings(action="ignore"):  # about the categories that the trials make up
        batches = [batch for _, raw in inputs.trials for batch in read_given(model.preprocessing, raw)]
    own = list(model.answer(batches, limit.scorer))
    expected = torch.cat([part.logits for part in own]).softmax(1)
    wrong = (torch.from_numpy(logits).softmax(1) - expected).abs().numpy().max(1) > 0.01
    if limit.scorer is not None:
        spread = float(np.std(known)) if len(known := model.calibration.scores[limit.scorer]) else 1
        theirs = np.concatenate([part.scores for part in own if part.scores is not None])
        wrong |= ~np.isclose(scores, theirs, rtol=0.01, atol=0.02 * spread + 1e-6)
    if wrong.any():
        raise UsageError(
            f"The exported model differs from predict on {wrong.sum()} of {len(wrong)} samples, so it is not written. "
            "That happens where a model answers at random, or a plugin changes its answers in an eval callback."
        )
    return len(wrong)


def export(model: TrainedModel, limit: Threshold, path: Path) -> None:
    graph, beside = Graph(), path.with_suffix(".tokenizer.json")
    with model.working():
        examples = _examples(model)
        inputs = add_inputs(graph, model.transform, examples)
        logits, score = _answers(graph, model, limit.scorer, inputs, examples[0])
        names, taken = [], {one.name for one in graph.inputs}
        for name in ("logits", "score"):  # a column may be called so
            names.append(next(one for more in range(len(taken) + 1) if (one := name + "_" * more) not in taken))
        whole = graph.finished([(names[0], logits, [len(model.classes)]), (names[1], score, [])])
        facts = {
            "classes": model.classes,
            "threshold": limit.value,
            "scorer": limit.scorer,
            "input": inputs.description,
            "columns": inputs.columns,
            "tokenizer": inputs.tokenizer and beside.name,
        }
        helper.set_model_props(whole, {key: json.dumps(value) for key, value in facts.items()})
        content = whole.SerializeToString()
        checked = _check(content, model, limit, inputs)
    with atomic(path) as file:
        file.write(content)
        if inputs.tokenizer:
            write_text(beside, inputs.tokenizer)
    say(f"Wrote {path}{f' and {beside}' if inputs.tokenizer else ''}. It answers as predict does on {checked} samples.")
    say(inputs.description)
    say(
        f"The softmax of {names[0]} is over the metadata's `classes`. "
        f"A sample is unknown if {names[1]} is above its `threshold`."
    )
    for sentence in what_is_held(model.record, exported=True):
        say(sentence)
