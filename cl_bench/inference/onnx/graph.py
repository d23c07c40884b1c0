"""Putting an ONNX graph together from nodes, and from torch functions of one sample."""

import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any

import numpy as np
import torch
from onnx import compose, helper, numpy_helper
from torch import Tensor, nn

from ...common.errors import UsageError, one_line

OPSET = 20
IR_VERSION = 10
MAX_BYTES = 2**31 - 2**20  # what one ONNX file can hold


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


def _without_notes(part: Any) -> Any:
    """The exporter notes on each node the source files that made it, with their paths on this machine."""
    for field, value in part.ListFields():
        if field.name in ("metadata_props", "doc_string"):
            part.ClearField(field.name)
        elif field.message_type is not None:
            for inner in [value] if hasattr(value, "ListFields") else value:
                _without_notes(inner)
    return part


class Graph:
    """Each method adds to it, and returns the names of the values that it has made."""

    def __init__(self) -> None:
        self.inputs: list[Any] = []
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._count = self._bytes = 0

    def _name(self) -> str:
        self._count += 1
        return f"cl-bench/{self._count}"

    def input(self, name: str, kind: Any, *shape: int | str) -> str:
        """It has a row for each sample."""
        element = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
        self.inputs.append(helper.make_tensor_value_info(name, element, ("n", *shape)))
        return name

    def constant(self, values: Any, kind: Any) -> str:
        self._constants.append(numpy_helper.from_array(np.array(values, kind), name := self._name()))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, inputs, [name := self._name()], **attributes))
        return name

    def traced(self, function: nn.Module, examples: Sequence[Tensor], free_axes: int, what: str, advice: str) -> Any:
        """The graph of a function of one sample. The first `free_axes` of its first input may have any size."""
        free = [dict.fromkeys(range(free_axes), torch.export.Dim.AUTO), *(None for _ in examples[1:])]
        try:
            with torch.no_grad(), _silently():
                function.eval()(*examples)  # which fills its caches
                # ONNX Runtime optimises it on loading. The exporter's own optimiser can lose the bounds of a clamp.
                program = torch.onnx.export(
                    function,
                    tuple(examples),
                    dynamo=True,
                    dynamic_shapes=free if free_axes else None,
                    opset_version=OPSET,
                    optimize=False,
                    verbose=False,
                )
        except Exception as error:  # torch wraps whatever the function's code raises
            while error.__cause__ is not None and isinstance(error.__cause__, Exception):
                error = error.__cause__
            raise UsageError(f"torch cannot export {what} ({one_line(error)}).\n{advice}") from error
        assert program is not None
        weights = program.model.graph.initializers.values()
        self._bytes += sum(value.const_value.nbytes for value in weights if value.const_value is not None)
        if self._bytes > MAX_BYTES:
            raise UsageError("The model takes over 2 GiB, which one ONNX file cannot hold. Train a smaller one.")
        return compose.add_prefix_graph(_without_notes(program.model_proto).graph, f"{self._name()}/", inplace=True)

    def for_each(self, body: Any, *inputs: str) -> list[str]:
        """Scan the graph of one sample over a batch. So no answer depends on the others."""
        outputs = [self._name() for _ in body.output]
        self._nodes.append(helper.make_node("Scan", inputs, outputs, body=body, num_scan_inputs=len(inputs)))
        return outputs

    def finished(self, outputs: Sequence[tuple[str, str, Sequence[int]]]) -> Any:
        """The model. Each output has its name, the value that it is, and the shape of one row."""
        nodes = [*self._nodes, *(helper.make_node("Identity", [value], [name]) for name, value, _ in outputs)]
        element = helper.np_dtype_to_tensor_dtype(np.dtype(np.float32))
        results = [helper.make_tensor_value_info(name, element, ("n", *shape)) for name, _, shape in outputs]
        graph = helper.make_graph(nodes, "cl-bench", self.inputs, results, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION, producer_name="cl-bench")
