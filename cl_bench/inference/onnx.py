"""`export`: one ONNX file that answers as `predict` does."""

import io
import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..common.errors import UsageError, one_line
from ..common.files import atomic
from ..common.libraries import import_onnxruntime
from ..data.arrays import concatenate
from ..io.media import Array
from .inputs import converted
from .model import TrainedModel
from .serving import Served
from .thresholds import Threshold

OPSET = 18
MAX_BYTES = 2**31 - 2**20  # what one ONNX file can hold
CHECKED = 200  # samples


def _examples(model: TrainedModel) -> Array:
    parts = model.saved.validation()
    kept = concatenate(parts).x if parts else ()
    return model.transform.examples(np.asarray(kept[:: -(-len(kept) // CHECKED)]) if len(kept) else None)


@contextmanager
def _silently() -> Iterator[None]:
    """The exporter reports on its own workings, at length."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            yield
    finally:
        logging.disable(level)


def _graph(model: TrainedModel, scorer: str | None, example: Array) -> Any:
    """The model of one sample."""
    served, x = Served(model, scorer).eval(), torch.from_numpy(example.copy())
    sizes = None
    if x.dtype == torch.uint8:  # two unlike sides, or the exporter would take them for one
        x, sizes = torch.zeros(37, 41, 3, dtype=torch.uint8), [dict.fromkeys((0, 1), torch.export.Dim.AUTO)]
    try:
        with torch.no_grad(), _silently():
            served(x)  # which fills the model's caches
            # ONNX Runtime optimises it on loading. The exporter's own optimiser can lose the bounds of a clamp.
            program = torch.onnx.export(
                served, (x,), dynamo=True, dynamic_shapes=sizes, opset_version=OPSET, optimize=False, verbose=False
            )
    except Exception as error:  # torch wraps whatever the model's code raises
        while error.__cause__ is not None and isinstance(error.__cause__, Exception):
            error = error.__cause__
        raise UsageError(
            f"torch cannot export {model.record.strategy.name} with the scorer {scorer} ({one_line(error)}).\n"
            "Try another --scorer. A model can be exported if no `if` or loop of it depends on a tensor's values."
        ) from error
    assert program is not None
    if (
        sum(value.const_value.nbytes for value in program.model.graph.initializers.values() if value.const_value)
        > MAX_BYTES
    ):
        raise UsageError("The model takes over 2 GiB, which one ONNX file cannot hold. Train a smaller one.")
    return _without_notes(program.model_proto)


def _without_notes(part: Any) -> Any:
    """The exporter notes on each node the source files that made it, with their paths on this machine."""
    for field, value in part.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            part.ClearField(field.name)
        elif field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _without_notes(inner)
    return part


def _for_batches(one: Any, example: Array, classes: int) -> Any:
    """Scan the model of one sample over a batch. So no answer depends on the others, and no batch size is built in."""
    from onnx import TensorProto, compose, helper

    body = compose.add_prefix_graph(one.graph, "one/")
    image = example.dtype == np.uint8
    shape = ("n", "height", "width", 3) if image else ("n", *example.shape)
    graph = helper.make_graph(
        [helper.make_node("Scan", ["x"], ["logits", "score"], body=body, num_scan_inputs=1)],
        "cl-bench",
        [helper.make_tensor_value_info("x", TensorProto.UINT8 if image else TensorProto.FLOAT, shape)],
        [
            helper.make_tensor_value_info("logits", TensorProto.FLOAT, ("n", classes)),
            helper.make_tensor_value_info("score", TensorProto.FLOAT, ("n",)),
        ],
    )
    return helper.make_model(
        graph,
        opset_imports=one.opset_import,
        functions=one.functions,
        ir_version=one.ir_version,
        producer_name="cl-bench",
    )


def _check(content: bytes, model: TrainedModel, limit: Threshold, examples: Array) -> None:
    onnxruntime = import_onnxruntime()
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, torch.get_num_threads()
    try:
        logits, scores = onnxruntime.InferenceSession(content, options).run(["logits", "score"], {"x": examples})
    except Exception as error:  # its errors have no common base
        raise UsageError(f"ONNX Runtime cannot run this model ({one_line(error)}). Try another --scorer.") from error
    (own,) = model.answer(converted(model.transform, model.transform.from_served(examples), ""), limit.scorer)
    wrong = (torch.from_numpy(logits).softmax(1) - own.logits.softmax(1)).abs().numpy().max(1) > 0.01
    if own.scores is not None:
        spread = float(np.std(model.calibration[str(limit.scorer)])) if limit.value is not None else 1
        wrong |= ~np.isclose(scores, own.scores, rtol=0.01, atol=0.02 * spread + 1e-6)
    if wrong.any():
        raise UsageError(
            f"The exported model differs from predict on {wrong.sum()} of {len(wrong)} samples, so it is not written. "
            "That happens where a model answers at random, or a plugin changes its answers in an eval callback."
        )


def export(model: TrainedModel, limit: Threshold, path: Path) -> int:
    """Write the file, and return the number of samples that it was checked on."""
    try:
        import_onnxruntime()
        import onnxscript  # noqa: F401
        from onnx import helper
    except ImportError as error:
        raise UsageError('export needs the extra export. In the checkout, run: pip install ".[export]"') from error
    description = model.transform.describe_input()
    with model.working():
        examples = _examples(model)
        whole = _for_batches(_graph(model, limit.scorer, examples[0]), examples[0], len(model.classes))
        facts = {
            "classes": model.classes,
            "threshold": limit.value,
            "scorer": limit.scorer,
            "input": description,
            "columns": [
                {key: column[key] for key in ("name", "kind", "width", "categories") if key in column}
                for column in model.preprocessing.columns
            ],
        }
        helper.set_model_props(whole, {key: json.dumps(value) for key, value in facts.items()})
        content = whole.SerializeToString()
        _check(content, model, limit, examples)
    with atomic(path) as file:
        file.write(content)
    return len(examples)
