"""`covey export`: an agent as one ONNX file, from raw observations to actions."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from covey.errors import InputError, require_extra
from covey.inference.agent import Agent
from covey.inference.loading import own_copy
from covey.storage.files import prepare_output, write_atomically
from covey.storage.model_file import Model
from covey.tools.export.graph import AgentGraph
from covey.version import __version__

_OPSET = 18  # the oldest that PyTorch writes, so the most runtimes read it


def export(
    agent: Agent | str | os.PathLike[str],
    onnx: str | os.PathLike[str],
    *,
    mask: bool = False,
    player: str | None = None,
) -> dict[str, list[str]]:
    """Write an agent as ONNX, and return a line on each of the graph's inputs and outputs.

    Args:
        agent: An `Agent`, or a run folder or model file.
        onnx: The file to write.
        mask: The graph takes a mask, though training met none.
        player: Whose policy to write, in a game whose agents have several.
    """
    agent = own_copy(agent)
    model = (agent if player is None else agent.player(player))._only_model()
    return export_onnx(model, Path(onnx), mask)


def export_onnx(model: Model, path: Path, with_mask: bool = False) -> dict[str, list[str]]:
    """Write the file, and return a description of each of its inputs and outputs."""
    if obstacle := model.policy.export_obstacle:
        raise InputError(
            f"{obstacle}, which cannot be exported.",
            "Play it with covey.load, or train with --method dqn.",
        )
    require_extra("covey export", "onnx", "onnx", "onnxscript")
    prepare_output(path, "--onnx", [".onnx"])
    proto = _trace(AgentGraph(model, with_mask), model)
    for node in proto.graph.node:  # tracebacks, with the paths of the user's machine
        del node.metadata_props[:]
    del proto.graph.metadata_props[:]
    proto.producer_name, proto.producer_version = "covey", __version__
    for key in ("method", "step"):
        proto.metadata_props.add(key=key, value=str(getattr(model, key)).rpartition(":")[2])
    write_atomically(path, proto.SerializeToString())
    return {side: list(map(_describe, getattr(proto.graph, side))) for side in ("input", "output")}


def _trace(graph: AgentGraph, model: Model) -> Any:
    examples, batch = tuple(graph.examples.values()), torch.export.Dim("batch")
    try:
        with torch.no_grad(), _quietly():
            program = torch.onnx.export(
                graph.eval(),
                (examples,),
                input_names=list(graph.examples),
                output_names=graph.output_names,
                dynamic_shapes=(tuple({0: batch} for _ in examples),),
                opset_version=_OPSET,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        if not (plug_ins := model.spec.plug_ins):
            raise
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise InputError(
            f"PyTorch cannot export the {' or '.join(plug_ins)} that you wrote: {cause} "
            "It must use tensors alone, with no branch on their values and no NumPy."
        ) from error
    assert program is not None
    return program.model_proto


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, which no user can act on."""
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


def _describe(value: Any) -> str:
    from onnx.helper import tensor_dtype_to_np_dtype

    tensor = value.type.tensor_type
    sizes = ", ".join(dim.dim_param or str(dim.dim_value) for dim in tensor.shape.dim)
    return f"{value.name}: {tensor_dtype_to_np_dtype(tensor.elem_type)} [{sizes}]"
