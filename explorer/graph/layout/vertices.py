"""Defines the vertices that the phases of a layered layout work on."""


class Vertex:
    """A Vertex is a box, or a dummy: a port, or the point where a long edge passes a layer."""

    __slots__ = ("hint", "is_box", "is_open", "offset", "order", "predecessors", "root", "successors", "width", "x")

    def __init__(self, width: float, is_box: bool, hint: float | None = None) -> None:
        self.width = width
        self.is_box = is_box
        self.hint = hint  # It is the x that the vertex had before. Vertices with hints keep their order.
        self.is_open = False  # The ports of an open group cannot trade places.
        self.predecessors: list[Neighbour] = []
        self.successors: list[Neighbour] = []
        self.order = 0  # It is the position in its layer.
        self.root = self  # Vertices with one root are aligned, and move together.
        self.offset = 0.0  # It is the distance to the right of the root.
        self.x = 0.0


Neighbour = tuple[Vertex, float, float]  # the vertex at an edge's far end, the port there, and the port at the near end
Layers = list[list[Vertex]]
