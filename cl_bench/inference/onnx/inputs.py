"""What the caller of an exported model gives it, and the nodes that turn that into what its transform reads."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from onnx import TensorProto, helper
from torch import Tensor, nn

from ...common.errors import UsageError
from ...encoders.frozen import load_text_encoder
from ...encoders.waveform import Waveform, WaveformStatistics
from ...io.media import FILE_MEDIA, Array
from ...transforms.audio import AudioTransform
from ...transforms.base import Transform
from ...transforms.tabular import TableTransform
from .categories import category_indices
from .graph import Graph

TOKENS = "input_ids"


@dataclass(frozen=True)
class Inputs:
    x: str
    """The value that `Transform.serve` takes."""
    description: str
    trials: Sequence[tuple[dict[str, Array], Any]]
    """For the check: what a caller would feed, and the same samples as `predict` takes them."""
    blank: str | None = None
    """The value that says which samples hold nothing, where `x` does not tell."""
    tokenizer: str | None = None
    columns: Sequence[dict[str, Any]] = field(default_factory=list)


def add_inputs(graph: Graph, transform: Transform, examples: Array) -> Inputs:
    """`examples` are some values of `x`."""
    if transform.settings.medium == "audio":
        return _sounds(graph, transform)
    shown = ("name", "kind", "width", "categories")
    columns: list[dict[str, Any]] = [{k: v for k, v in c.items() if k in shown} for c in transform.settings.columns]
    if isinstance(transform, TableTransform) and any(column["kind"] != "number" for column in columns):
        return _Table(graph, transform, examples).inputs(columns)
    shape = ("height", "width", 3) if examples.dtype == np.uint8 else examples.shape[1:]
    trials = [({"x": examples}, transform.from_served(examples))]
    return Inputs(graph.input("x", examples.dtype, *shape), transform.describe_input(), trials, columns=columns)


def _sounds(graph: Graph, transform: Transform) -> Inputs:
    import soundfile

    example = (torch.rand(20_000, generator=torch.Generator().manual_seed(0)), torch.tensor(16_000))
    reader = Waveform(whole=transform.settings.whole) if isinstance(transform, AudioTransform) else WaveformStatistics()
    body = graph.traced(reader, example, 1, "the spectrogram", "Upgrade torch.")
    waves, rates = graph.input("waveform", np.float32, "samples"), graph.input("rate", np.int64)
    trials, noise = [], np.random.RandomState(0)
    for rate, seconds in ((8000, 0.6), (16_000, 1.5), (44_100, 0.8)):
        time = np.linspace(0, 1, round(rate * seconds))
        wave = np.sin(2000 * time + 3000 * time**2) * np.sin(np.pi * time) ** 4 / 2 + 0.003 * noise.randn(len(time))
        soundfile.write(file := io.BytesIO(), wave, rate, "FLOAT", format="WAV")
        trials.append(({"waveform": wave[None].astype(np.float32), "rate": np.array([rate])}, [file.getvalue()]))
    return Inputs(graph.for_each(body, waves, rates)[0], transform.describe_input(), trials)


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self._function = function

    def forward(self, x: Tensor) -> Tensor:
        return self._function(x)


class _Table:
    """An input for each column. The examples become both what a caller feeds and rows for `predict`."""

    def __init__(self, graph: Graph, transform: TableTransform, examples: Array) -> None:
        self._graph, self._transform, self._examples = graph, transform, examples
        self._feed: dict[str, Array] = {}
        self._cells: dict[str, list[Any]] = {}
        self._tokenizer: str | None = None
        self._sentences: dict[str, None] = {}

    def inputs(self, columns: Sequence[dict[str, Any]]) -> Inputs:
        graph, start, parts, empty = self._graph, 0, [], []
        if any(column["kind"] in FILE_MEDIA for column in columns):
            raise UsageError("A table with files beside other features cannot be exported. Use predict.")
        for at, column in enumerate(columns):
            if column["kind"] == "text":
                part, gap = self._text(column, TOKENS if len(columns) == 1 else column["name"])
            else:
                values = self._examples[:, start]
                part = (
                    self._number(column, values) if column["kind"] == "number" else self._category(column, at, values)
                )
                part, gap = graph.node("Unsqueeze", part, graph.constant([1], np.int64)), graph.node("IsNaN", part)
            parts.append(part)
            empty.append(gap)
            start += column["width"]
        blank = None if None in empty else empty[0]
        for gap in empty[1:] if blank else ():
            blank = graph.node("And", str(blank), str(gap))
        rows = [dict(zip(self._cells, row, strict=True)) for row in zip(*self._cells.values(), strict=True)]
        lead = ["Each column is an input, under its name."] if len(columns) > 1 else []
        description = " ".join([*lead, *self._sentences])
        return Inputs(
            graph.node("Concat", *parts, axis=1), description, [(self._feed, rows)], blank, self._tokenizer, columns
        )

    def _number(self, column: dict[str, Any], values: Array) -> str:
        self._sentences["A number is float32 (n,), in the data's own units, with NaN for a gap."] = None
        self._feed[column["name"]], self._cells[column["name"]] = values.copy(), values.tolist()
        return self._graph.input(column["name"], np.float32)

    def _category(self, column: dict[str, Any], at: int, values: Array) -> str:
        self._sentences["A category is a string (n,), as it is written, and empty for a gap."] = None
        names = [*column["categories"], "", "no such category"]
        cells = [names[(int(value) + row) % len(names)] for row, value in enumerate(values)]
        cells = [
            cell.upper().replace(" ", "_") if row % 2 and cell.isascii() else cell for row, cell in enumerate(cells)
        ]
        self._feed[column["name"]], self._cells[column["name"]] = np.array(cells, object), list(cells)
        return category_indices(self._graph, self._graph.input(column["name"], object), self._transform.codes[at])

    def _text(self, column: dict[str, Any], name: str) -> tuple[str, str | None]:
        graph, settings, count = self._graph, self._transform.settings, len(self._examples)
        encoder = load_text_encoder(settings.encoder)
        settings.check_weights(encoder)
        if (reader := encoder.token_reader(whole=settings.whole)) is None:
            self._cells[column["name"]] = texts = [f"text number {row}" for row in range(count)]
            self._feed[name := "x" if name == TOKENS else name] = encoder.encode_all(
                texts, cache=False, whole=settings.whole
            )
            known_as = re.sub(r"(^|(?<=:))/.*/", "", encoder.name)  # a folder's path is private to this machine
            self._sentences[
                f"This encoder has no tokenizer to hand over, so {name} is float32 (n, {column['width']}): the "
                f'features that cl_bench.data.encode_texts(texts, "{known_as}") gives.'
            ] = None
            return graph.input(name, np.float32, column["width"]), None
        self._tokenizer, self._cells[column["name"]] = reader.tokenizer.to_str(), (texts := reader.examples(count))
        self._feed[name] = np.array([one.ids for one in reader.tokenizer.encode_batch(texts)], np.int64)
        self._sentences[
            f"{name} is int64 (n, tokens): the ids that encode_batch gives for the texts, with the tokenizer beside "
            "the file, which the package tokenizers reads."
        ] = None
        example = torch.zeros(2 * reader.room + 7, dtype=torch.long)
        body = graph.traced(_Function(reader.features), [example], 1, f"the encoder {encoder.name}", "Choose another.")
        # A batch of empty texts has no tokens at all, so each row gets one more place.
        pads, padding = graph.constant([0, 0, 0, 1], np.int64), graph.constant(reader.padding, np.int64)
        tokens = graph.node("Pad", graph.input(name, np.int64, "tokens"), pads, padding)
        lowest = graph.node("ReduceMin", tokens, graph.constant([1], np.int64), keepdims=0)
        return graph.for_each(_without_padding(body, padding), tokens)[0], graph.node("Equal", lowest, padding)


def _without_padding(body: Any, padding: str) -> Any:
    """Let the graph of one text take a padded row. It gets the tokens, and one place of padding."""
    own = body.input[0].name
    row, real, kept, axis, mark = (f"{own}/{name}" for name in ("row", "real", "kept", "axis", "mark"))
    nodes = [
        helper.make_node("Less", [row, padding], [real]),
        helper.make_node("Compress", [row, real], [kept], axis=0),
        helper.make_node("Constant", [], [axis], value_ints=[0]),
        helper.make_node("Unsqueeze", [padding, axis], [mark]),
        helper.make_node("Concat", [kept, mark], [own], axis=0),
    ]
    for node in reversed(nodes):
        body.node.insert(0, node)
    body.input[0].CopyFrom(helper.make_tensor_value_info(row, TensorProto.INT64, ["tokens"]))
    return body
