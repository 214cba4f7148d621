"""A PrintedGraph is the text form of a binary GraphDef."""

from functools import partial

from ir.builtin.attributes import DenseAttribute
from ir.graphdef.textproto import print_bytes, printed_length
from ir.text.lazy_source import Elision, LazySource
from ir.text.source import Source


class PrintedGraph(LazySource):
    """In its abridged text, each large tensor's `tensor_content` is that tensor's position in `tensors`."""

    def __init__(self, fragments: list[str], tensors: list[DenseAttribute], name: str) -> None:
        """Takes the text before, between and after the tensors' contents as `fragments`."""
        self.tensors = tensors
        abridged, elisions, end = [], [], 0
        for position, (fragment, tensor) in enumerate(zip(fragments, tensors, strict=False)):
            start = end + len(fragment)
            end = start + len(str(position))
            elisions.append(Elision(start, end, printed_length(tensor.data), partial(print_bytes, tensor.data)))
            abridged += [fragment, str(position)]
        super().__init__(Source("".join([*abridged, fragments[-1]]), name), elisions)
