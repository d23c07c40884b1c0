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
from ..data.arrays import Array, concatenate
from ..data.conversion import expansion
from ..data.images import resize
from ..data.preprocessing import Preprocessing
from .answering import TrainedModel
from .inputs import converted
from .serving import Served
from .thresholds import Threshold

OPSET = 18
MAX_BYTES = 2**31 - 2**20  # what one ONNX file can hold
CHECKED = 200  # samples


def what_goes_in(made: Preprocessing) -> str:
    """What the caller must give as `x`, in plain words."""
    if made.medium == "image":
        return "x is uint8 (n, height, width, 3): upright RGB images of any one size."
    if made.medium == "audio":
        return (
            f"x is uint8 (n, {made.shape[1]}, {made.shape[2]}, 3). The file cannot read sound: first make each sound's "
            f"spectrogram, as cl_bench.data.read_sounds(paths, whole={made.whole}) does, and repeat its channel three "
            "times along the last axis."
        )
    if made.medium == "series":
        return f"x is float32 (n, {made.shape[0]}, {made.shape[1]}): time, then channels, in their own units."
    encoder = Path(str(made.encoder))
    name = encoder.name if encoder.is_absolute() else made.encoder  # a folder's path is no business of the caller
    encoding = f'SentenceTransformer("{name}").encode(texts, normalize_embeddings=True)'
    if made.medium == "text" and len(made.columns) == 1:
        return f"x is float32 (n, {made.shape[0]}). The file cannot read text: first embed it, by {encoding}."
    kinds = {column["kind"] for column in made.columns}
    return (
        f"x is float32 (n, {made.shape[0]}), in the data's own units."
        + " It holds the columns in the order of the metadata's `columns`, with NaN for a gap." * bool(made.columns)
        + " A category is its index in the column's `categories`, in lower case, or -1." * ("category" in kinds)
        + f" The file cannot read text: a text column is its embedding, by {encoding}." * ("text" in kinds)
    )


def _examples(model: TrainedModel) -> Array:
    """Inputs as the caller will give them: the validation data where that can be turned back, and some noise."""
    made, random = model.preprocessing, np.random.RandomState(0)
    kept = concatenate(model.saved.validation() or []).x if model.saved.validation() else None
    kept = None if kept is None or not len(kept) else kept[:: -(-len(kept) // CHECKED)]
    if made.medium in ("image", "audio"):
        noise = resize(random.randint(0, 256, (12, 3, 5, 5), np.uint8), (3, *made.shape[1:]))
        noise[0] = 128
        own = [] if kept is None or made.encoder else [resize(kept, (3, *made.shape[1:]))]
        return np.concatenate([*own, noise]).transpose(0, 2, 3, 1)
    if made.medium == "series":
        mean, deviation = map(np.array, made.normalization or ())
        walks = random.randn(24, *made.shape).cumsum(1) / np.sqrt(made.shape[0])
        return np.asarray(mean + deviation * walks, np.float32)
    source, _, code = expansion(made)
    x = np.concatenate([*([] if kept is None else [kept]), random.randn(12, len(source))])
    centre, scale = np.array(made.centre or 0) + np.array(made.offset or 0), np.array(made.scale or 1)
    if (coarse := np.flatnonzero((np.spacing(np.float32(np.abs(centre))) > 0.02 * scale) & (scale > 0))).size:
        raise UsageError(
            f"An exported model takes float32, which cannot hold feature {coarse[0] + 1}: it varies by "
            f"{scale[coarse[0]]:.3g} around {centre[coarse[0]]:.10g}. Subtract a constant from it, and train again."
        )
    values, raw = x * scale + centre, np.zeros((len(x), made.shape[0]))
    np.add.at(raw.T, source, np.where(np.isnan(code), values, code * (np.abs(values - 1) < 0.1)).T)
    return raw.astype(np.float32)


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
    given = examples.transpose(0, 3, 1, 2) if examples.ndim == 4 else examples
    (own,) = model.answer(converted(model.preprocessing, given, ""), limit.scorer)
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
    made = model.preprocessing
    try:
        import_onnxruntime()
        import onnxscript  # noqa: F401
        from onnx import helper
    except ImportError as error:
        raise UsageError('export needs the extra export. In the checkout, run: pip install ".[export]"') from error
    if made.medium == "table" and any(column["kind"] in ("image", "audio") for column in made.columns):
        raise UsageError("A table with files beside other features cannot be exported, as the file has one input.")
    with model.working():
        examples = _examples(model)
        whole = _for_batches(_graph(model, limit.scorer, examples[0]), examples[0], len(model.classes))
        facts = {
            "classes": model.classes,
            "threshold": limit.value,
            "scorer": limit.scorer,
            "input": what_goes_in(made),
            "columns": [
                {key: column[key] for key in ("name", "kind", "width", "categories") if key in column}
                for column in made.columns
            ],
        }
        helper.set_model_props(whole, {key: json.dumps(value) for key, value in facts.items()})
        content = whole.SerializeToString()
        _check(content, model, limit, examples)
    with atomic(path) as file:
        file.write(content)
    return len(examples)
