"""The traced step, tidied for TensorBoard's graph tab into one box for each layer and each stage.

The operations, shapes and devices are those that run. Only one shard of one replica is drawn, and no edge that
merely orders two operations.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from tensorflow.python.framework.function_def_to_graph import function_def_to_graph_def

STAGES = ("input", "loss", "gradients", "all_reduce", "optimizer", "moving_average")
COPIES = re.compile(r"\b(shard|replica)_\d+/")  # the scopes of all but the first


@dataclass(frozen=True)
class Boxes:
    """TensorFlow adds a number to the name of a scope that is entered again."""

    layers: Collection[str]
    models: Collection[str]  # these only hold layers, so their scopes are left out

    def plain(self, name: str) -> str:
        return re.sub(rf"(?<![^/])({'|'.join(map(re.escape, self.models))})(_\d+)?/", "", name)

    def of(self, name: str) -> str | None:
        """The layer or stage that an operation belongs to."""
        first, known = self.plain(name).partition("/")[0], [*self.layers, *STAGES]
        return next((scope for scope in (first, re.sub(r"_\d+$", "", first)) if scope in known), None)


def _node_of(tensor: str) -> str:
    return tensor.partition(":")[0]


def _opened(caller: Any, function: Any, prefix: str) -> tuple[list[Any], list[str]]:
    """A function's nodes, reading the caller's inputs, and the tensors that it returns."""
    body, flat = function_def_to_graph_def(function, include_library_functions=False)
    arguments = dict(zip((argument.name for argument in function.signature.input_arg), caller.input, strict=False))
    nodes = {node.name: node for node in body.node if node.name not in arguments}

    def renamed(name: str) -> str:
        return prefix + name.removeprefix(caller.name.removeprefix("call/") + "/")

    for node in nodes.values():
        node.name, node.device = renamed(node.name), node.device or caller.device
        node.input[:] = [arguments.get(_node_of(name), renamed(name)) for name in node.input if name[0] != "^"]
    returned = [nodes.pop(_node_of(flat[function.ret[output.name]]), None) for output in function.signature.output_arg]
    return list(nodes.values()), [node.input[0] if node else "" for node in returned]


def _inlined(graph: Any, device: str) -> list[Any]:
    """The nodes, with those of the call that gives the gradients in its place, and each loop's body inside it."""
    functions = {function.signature.name: function for function in graph.library.function}
    nodes = [node for node in graph.node if not COPIES.match(node.name)]
    for node in nodes:
        node.device = node.device or device
    for call in [node for node in nodes if node.op.endswith("PartitionedCall")][:1]:
        inner, outputs = _opened(call, functions[call.attr["f"].func.name], "call/")
        for node in nodes:
            node.input[:] = [
                outputs[int(name.partition(":")[2] or 0)] if _node_of(name) == call.name else name
                for name in node.input
            ]
        nodes = [node for node in nodes if node is not call] + inner
    for loop in [node for node in nodes if node.op.endswith("While")]:
        inner, outputs = _opened(loop, functions[loop.attr["body"].func.name], f"{loop.name}/body/")
        loop.input[:] = outputs
        nodes += inner
    return nodes


def readable(graph: Any, boxes: Boxes, device: str) -> tuple[Any, dict[str, str]]:
    """A GraphDef from that of a step, and each operation's new name."""
    nodes = {node.name: node for node in _inlined(graph, device) if node.op != "NoOp"}
    readers: dict[str, list[str]] = {name: [] for name in nodes}
    for node in nodes.values():
        node.input[:] = [name for name in node.input if _node_of(name) in nodes]
        for name in node.input:
            readers[_node_of(name)].append(node.name)

    def home(name: str) -> str | None:
        """An operation outside every box goes with the first one that reads it."""
        return boxes.of(name.removeprefix("call/")) or next(filter(None, map(home, readers[name])), None)

    names: dict[str, str] = {}
    taken: set[str] = set()
    for name in nodes:
        if top := home(name):
            bare = boxes.plain(name.removeprefix("call/"))
            parts = bare.split("/")[bool(boxes.of(bare)) :] or [bare]
            new = "/".join([top, boxes.of(parts[0]) or parts[0], *parts[1:]])
            while new in taken:
                new += "_"
            names[name] = new
            taken.add(new)
    tidy = type(graph)(versions=graph.versions)
    for name, new in names.items():
        node = tidy.node.add()
        node.CopyFrom(nodes[name])
        node.name, node.device = new, "/" + node.device.rpartition("/")[2]
        node.input[:] = [
            names[_node_of(old)] + old.removeprefix(_node_of(old)) for old in node.input if _node_of(old) in names
        ]
        for key in ("_class", "value"):  # stale names, and constants that may be large
            if key in node.attr and (key == "_class" or node.attr[key].ByteSize() > 200):
                del node.attr[key]
    return tidy, names
