"""Computes several neighbouring elements of a node at once, as one of OpenCL's vectors.

A CPU driver's own vectorizer takes three times as long to build a kernel, and cannot keep a tile in registers.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from kernels.opencl.codegen import storage
from kernels.opencl.codegen.group import FusionGroup, TakeWithin, buffer_name
from kernels.opencl.codegen.index import LANE, Index
from kernels.opencl.codegen.scalars import TEMPLATES
from kernels.opencl.codegen.storage import STORAGE, c_type
from kernels.opencl.codegen.writer import KernelWriter
from kernels.primitives.dtypes import DType, Shape, is_integer
from kernels.primitives.nodes import Arange, Body, Concatenate, Constant, Map, Node, Pad, Placeholder, Take

# A true boolean is a mask of all ones, as comparisons give it.
_ELEMENTS = {
    "float32": "float",
    "float16": "float",
    "bfloat16": "float",
    "float64": "double",
    "int32": "int",
    "bool": "int",
}
MOST_SPLICED = 4  # A concatenation of so many operands has vectors, whatever their sizes.
_WRAPPING = "as_int{n}(as_uint{n}({{0}}) {sign} as_uint{n}({{1}}))"
_SIGNS = {"add": "+", "subtract": "-", "multiply": "*"}
_AS_FOR_SCALARS = {
    "bool": ("and", "or", "xor", "not", "equal", "select"),
    "int32": ("and", "or", "xor", "not", "equal", "less", "less_equal", "select", "maximum", "minimum"),
}
_NOT_FOR_FLOATS = ("bitcast", "complex", "convert")
_NOT_FOR_DOUBLES = (*_NOT_FOR_FLOATS, "equal", "less", "less_equal", "select")  # Their masks are wider.
_MIXING_LANES = ("power", "remainder")  # On PoCL's vectors of doubles, an extreme lane spoils the others.
# On PoCL, one angle past 2^23 spoils the small ones in its vector, so the two kinds are computed apart.
_FAR_LANES_APART = "select({f}(select({x}, (float{n})0, {far})), any({far}) ? {f}({x}) : {x}, {far})"
HELPERS = "".join(
    f"""\
static float{n} from_float16_{n}(ushort{n} bits) {{ return vload_half{n}(0, (const half *)&bits); }}
static ushort{n} to_float16_{n}(float{n} x) {{ ushort{n} bits; vstore_half{n}_rte(x, 0, (half *)&bits); return bits; }}
static float{n} from_bfloat16_{n}(ushort{n} bits) {{ return as_float{n}(convert_uint{n}(bits) << 16); }}
static ushort{n} to_bfloat16_{n}(float{n} x) {{
  const uint{n} bits = as_uint{n}(x);
  return convert_ushort{n}(select((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, (uint{n})0x7FC0, isnan(x)));
}}
"""
    for n in (2, 4, 8, 16)
)


def has_vectors(dtype: DType) -> bool:
    return dtype.name in _ELEMENTS


def _as_mask(value: str, dtype: DType) -> str:
    """Converts a boolean between a scalar's 1 and a vector's -1, either way. It leaves other types alone."""
    return f"-{value}" if dtype.kind == "b" else value


def lanes_within(size: int, most: int) -> int:
    return min(most, 1 << size.bit_length() - 1)


class VectorWriter(KernelWriter):
    """A VectorWriter writes vector code, or scalar code with one lane. It counts what it could not vectorize."""

    def __init__(self, nodes: FusionGroup, lanes: int = 1) -> None:
        super().__init__(nodes)
        self.lanes = lanes
        self.scattered = 0  # This counts the loads of elements that are not neighbours.
        self.scalarized = 0  # This counts the other nodes that went lane by lane.

    @property
    def lane(self) -> Index:
        return Index.variable(LANE, self.lanes)

    @contextmanager
    def in_lanes(self, lanes: int) -> Iterator[None]:
        outer, self.lanes = self.lanes, lanes
        yield
        self.lanes = outer

    def type_of(self, dtype: DType) -> str:
        return f"{_ELEMENTS[dtype.name]}{self.lanes}" if self.lanes > 1 else c_type(dtype)

    def lane_type(self, dtype: DType) -> str:
        return _ELEMENTS[dtype.name] if self.lanes > 1 else c_type(dtype)

    def along(self, size: int, vector: object, skew: int = 0) -> Index:
        """Indexes one vector of an axis, less `skew` elements. Past an end it overlaps its neighbour."""
        lanes, count = self.lanes, size // self.lanes
        if size % lanes or skew:
            start = f"max(({vector}) * {lanes} - {skew}, 0)" if skew else f"({vector}) * {lanes}"
            return self.number(f"min({start}, {size - lanes})", size - lanes + 1).scaled(1, self.lane)
        if isinstance(vector, Index) and len(vector.terms) < 2:
            if all(term.factor == 1 and term.limit <= count for term in vector.terms):  # It cannot pass the end.
                return vector.scaled(lanes, self.lane)
        return self.number(f"min({vector}, {count - 1})", count).scaled(lanes, self.lane)

    def vector_cost(self, position: int, index: Index) -> tuple[int, int]:
        """Counts the scalarized nodes and the scattered loads that reading a vector would take. It writes nothing."""
        trial = VectorWriter(self.nodes, self.lanes)
        trial._held = self._held
        trial.vector(position, index)
        return trial.scalarized, trial.scattered

    def vector(self, position: int, index: Index) -> str:
        """Returns the name of a variable that holds one vector of a node."""
        if self.lanes == 1:
            return self.element(position, index)
        position, index = self.through_views(position, index)
        if (key := (position, index, self.lanes)) not in self._known:
            node = self.nodes[position]
            if position in self._held:
                array, at = self._held[position]
                made: str | None = self._rounded(self._loaded_from(array, at, node.dtype), node.dtype)
            elif index.lane_step == 0:
                made = self.splat(self.element(position, index.first_lane), node.dtype)
            else:
                made = self._vectorized(node, index)
            self._known[key] = self.let(self.type_of(node.dtype), made or self._lane_by_lane(position, index))
        return self._known[key]

    def bits(self, position: int, index: Index) -> str:
        """Returns a vector of 16-bit floats as their bits. One that lies in a buffer is not converted on the way."""
        source, at = self.through_views(position, index)
        node = self.nodes[source]
        if node.is_input and self.lanes == 1:
            return f"{buffer_name(node)}[{at}]"
        if node.is_input and at.lane_step == 1:
            return self._stored_vector(buffer_name(node), node.dtype, at.first_lane)
        suffix = f"_{self.lanes}" if self.lanes > 1 else ""
        return f"to_{node.dtype.name}{suffix}({self.vector(position, index)})"

    def splat(self, scalar: str, dtype: DType) -> str:
        return f"({self.type_of(dtype)})({_as_mask(scalar, dtype)})" if self.lanes > 1 else scalar

    def slot(self, array: str, at: Index, dtype: DType) -> str:
        """Returns an lvalue for a whole vector of a private array."""
        return f"*({self.type_of(dtype)} *)({array} + {at.first_lane})" if self.lanes > 1 else f"{array}[{at}]"

    def store(self, index: Index, value: str | None = None) -> None:
        """Stores the group's result at `index`, whose lanes are neighbours."""
        dtype, lanes, at = self.nodes[-1].dtype, self.lanes, index.first_lane
        value = value or self.vector(self.root, index)
        if lanes == 1:
            self.line(f"out[{index}] = {storage.stored(value, dtype)};")
            return
        if dtype.kind == "b":
            value = f"convert_uchar{lanes}(-{value})"
        elif dtype.itemsize == 2:
            value = f"to_{dtype.name}_{lanes}({value})"
        if at.is_multiple_of(lanes):
            self.line(f"*(global {STORAGE[dtype.name]}{lanes} *)(out + {at}) = {value};")
        else:
            self.line(f"vstore{lanes}({value}, 0, out + {at});")

    def stored_result(self, index: Index) -> str:
        """Loads the vector that a store at `index` would replace."""
        dtype = self.nodes[-1].dtype
        return self.let(self.type_of(dtype), self._loaded("out", dtype, index))

    @contextmanager
    def each_lane(self, unrolls: bool = True) -> Iterator[None]:
        if not unrolls:
            self.line("#pragma unroll 1")
        with self.block(f"for (int {LANE} = 0; {LANE} < {self.lanes}; {LANE}++)"):
            yield

    def run_of(self, offsets: int, index: Index, size: int, is_within: bool) -> tuple[str, Index] | None:
        """Returns the index of a vector whose offsets are consecutive, after a test that it lies below `size`.

        The test is empty if the offsets are known to be within. It also fails where a mask replaces some of them.
        """
        offsets, index = self.through_views(offsets, index)
        mask, node, last = None, self.nodes[offsets], size - self.lanes
        if node.function == "select" and self._step_of(offsets, index) is None:
            mask, offsets, _ = node.operands
        if last < 0 or index.lane_step is None or self._step_of(offsets, index) != 1:
            return None
        first = self.element(offsets, index.first_lane)
        tests = [] if is_within else [f"(ulong){first} <= {last}"]
        if mask is not None:
            is_uniform = self._step_of(mask, index) == 0
            tests.append(self.element(mask, index.first_lane) if is_uniform else f"all({self.vector(mask, index)})")
        return " && ".join(tests), self.number(first, last + 1).scaled(1, self.lane)

    def can_combine(self, body: Body) -> bool:
        maps = (node for node in body.nodes if node.function)
        return all(has_vectors(node.dtype) for node in body.nodes) and all(self._template(n, body.nodes) for n in maps)

    def combine(self, body: Body, arguments: Sequence[str]) -> list[str]:
        if self.lanes == 1:
            return super().combine(body, arguments)
        names = dict(zip(body.inputs, arguments, strict=True))
        for position, node in enumerate(body.nodes):
            if isinstance(node.primitive, Constant):
                made = self.splat(f"({c_type(node.dtype)}){storage.literal(node.primitive.value)}", node.dtype)
                names[position] = self.let(self.type_of(node.dtype), made)
            elif node.function:
                made = self._template(node, body.nodes).format(*(names[k] for k in node.operands))
                names[position] = self.let(self.type_of(node.dtype), made)
        return [names[position] for position in body.outputs]

    def transposed(self, vectors: list[str], dtype: DType) -> list[str]:
        """Transposes a square of vectors, by rounds of taking the even and the odd elements of each pair."""
        type = self.type_of(dtype)
        for _ in range(self.lanes.bit_length() - 1):
            pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
            vectors = [
                self.let(type, f"({type})({a}.{half}, {b}.{half})") for half in ("even", "odd") for a, b in pairs
            ]
        return vectors

    def _loaded_from(self, array: str, at: Index, dtype: DType) -> str:
        return self.slot(array, at, dtype) if at.lane_step else self.splat(f"{array}[{at}]", dtype)

    def _stored_vector(self, buffer: str, dtype: DType, at: Index) -> str:
        n = self.lanes
        aligned = f"*(global const {STORAGE[dtype.name]}{n} *)({buffer} + {at})"
        return aligned if at.is_multiple_of(n) else f"vload{n}(0, {buffer} + {at})"

    def _loaded(self, buffer: str, dtype: DType, index: Index) -> str:
        n, bits = self.lanes, self._stored_vector(buffer, dtype, index.first_lane)
        if dtype.kind == "b":
            return f"-convert_int{n}({bits})"
        return f"from_{dtype.name}_{n}({bits})" if dtype.itemsize == 2 else bits

    def _rounded(self, value: str, dtype: DType) -> str:
        if dtype.itemsize == 2:
            return f"from_{dtype.name}_{self.lanes}(to_{dtype.name}_{self.lanes}({value}))"
        return value

    def _lane_by_lane(self, position: int, index: Index) -> str:
        if self.nodes[position].is_input:
            self.scattered += 1
        else:
            self.scalarized += 1
        return self._from_elements(position, index)

    def _from_elements(self, position: int, index: Index, is_common: bool = True) -> str:
        node = self.nodes[position]
        array = self.array(_ELEMENTS[node.dtype.name], self.lanes)
        with self.each_lane(unrolls=is_common):
            self.line(f"{array}[{LANE}] = {_as_mask(self.element(position, index), node.dtype)};")
        return self.slot(array, Index(), node.dtype)

    def _template(self, node: Node, nodes: Sequence[Node]) -> str:
        """Returns the format of a Map on vectors, or "" if its function has no vector form for these types."""
        function, source, n = node.function, nodes[node.operands[-1]].dtype, self.lanes
        if not has_vectors(source):
            return ""
        if function == "convert" and _ELEMENTS[node.dtype.name] == "float":
            return self._rounded(f"convert_float{n}({_as_mask('{0}', source)})", node.dtype)
        if source.name in _AS_FOR_SCALARS:
            if source.kind == "i" and function in _SIGNS:
                return _WRAPPING.format(n=n, sign=_SIGNS[function])
            return TEMPLATES[source.kind][function] if function in _AS_FOR_SCALARS[source.name] else ""
        if function in (_NOT_FOR_DOUBLES + _MIXING_LANES if source.itemsize == 8 else _NOT_FOR_FLOATS):
            return ""
        if function in ("cos", "sin", "tan") and n > 1 and source.itemsize <= 4:
            apart = _FAR_LANES_APART.format(f=function, n=n, x="{0}", far="~(fabs({0}) < 0x1p22f)")
            return self._rounded(apart, node.dtype)
        return self._rounded(TEMPLATES["f"].get(function, function + "({0})"), node.dtype)

    def _step_of(self, position: int, index: Index) -> int | None:
        """Returns how much an integer node grows from each lane to the next, if that is known."""
        position, index = self.through_views(position, index)
        node = self.nodes[position]
        if index.lane_step == 0 or isinstance(node.primitive, Arange):
            return index.lane_step
        if not node.function:
            return None
        steps = [self._step_of(operand, index) for operand in node.operands]
        if None in steps:
            return None
        if not any(steps):
            return 0
        if node.dtype.itemsize != 8 or not all(is_integer(self.nodes[k].dtype) for k in node.operands):
            return None
        first, last = steps[0] or 0, steps[-1] or 0
        factor = self.nodes[self.through_views(node.operands[-1], index)[0]]
        if node.function == "multiply" and isinstance(factor.primitive, Constant):
            return first * int(factor.primitive.value.flat[0])
        return {"add": first + last, "subtract": first - last}.get(node.function)

    def _vectorized(self, node: Node, index: Index) -> str | None:
        """Returns the C for one vector of a node, or None if it has to be computed lane by lane."""
        match node.primitive:
            case Placeholder():
                return self._loaded(buffer_name(node), node.dtype, index) if index.lane_step == 1 else None
            case Map():
                return self._vector_map(node, index)
            case Arange():
                return self._vector_arange(node, index)
            case Take():
                return self._vector_take(node, index)
            case Pad() as pad:
                return self._vector_pad(node, pad, index)
            case Concatenate(axis):
                return self._vector_concatenate(node, axis, index)
        return None

    def _vector_arange(self, node: Node, index: Index) -> str | None:
        if (step := index.lane_step) is None or node.dtype.kind == "b":
            return None
        numbers = f"(int{self.lanes})({', '.join(str(k * step) for k in range(self.lanes))}) + ({index.first_lane})"
        return self._rounded(f"convert_{self.type_of(node.dtype)}({numbers})", node.dtype)

    def _vector_map(self, node: Node, index: Index) -> str | None:
        template = self._template(node, self.nodes)
        return template.format(*(self.vector(operand, index) for operand in node.operands)) if template else None

    def _vector_take(self, node: Node, index: Index) -> str | None:
        """Loads a vector at once if the offsets are consecutive, as in a gather of rows."""
        x, offsets = node.operands
        run = self.run_of(offsets, index, math.prod(self.nodes[x].shape), isinstance(node.primitive, TakeWithin))
        if run is None:
            return None
        is_whole, place = run
        if not is_whole:
            return self.vector(x, place)
        result = self.let(self.type_of(node.dtype), "0", is_mutable=True)
        with self.block(f"if ({is_whole})"):
            self.line(f"{result} = {self.vector(x, place)};")
        with self.block("else"):
            self.line(f"{result} = {self._from_elements(self.nodes.index(node), index, is_common=False)};")
        return result

    def _vector_pad(self, node: Node, pad: Pad, index: Index) -> str | None:
        """Reads a padded vector. Only one that lies across the edge goes lane by lane."""
        (x, fill), coordinates = node.operands, index.coordinates(node.shape)
        axes = zip(coordinates, pad.paddings, self.nodes[x].shape, strict=True)
        crossing = [(c.lane_step, padding, size) for c, padding, size in axes if any(padding) and c.lane_step != 0]
        if any(step != 1 or padding.interior or size < self.lanes for step, padding, size in crossing):
            return None
        is_inside, inner = self._unpadded(node, pad, coordinates, is_vector=True)
        result = self.let(self.type_of(node.dtype), self.vector(fill, Index()), is_mutable=True)
        with self.block(f"if ({is_inside})"):
            self.line(f"{result} = {self.vector(x, inner)};")
        if crossing:
            with self.block("else"):
                self.line(f"{result} = {self._from_elements(self.nodes.index(node), index)};")
        return result

    def _vector_concatenate(self, node: Node, axis: int, index: Index) -> str | None:
        coordinates = index.coordinates(node.shape)
        along, sizes = coordinates[axis], [self.nodes[part].shape[axis] for part in node.operands]
        if along.lane_step == 0:
            return self._part_at(node, axis, coordinates, self.type_of(node.dtype), self.vector)
        is_aligned = along.lane_step == 1 and along.first_lane.is_multiple_of(self.lanes)
        if not is_aligned:
            return None
        if not any(size % self.lanes for size in sizes):
            return self._part_at(node, axis, coordinates, self.type_of(node.dtype), self.vector, self.lanes)
        if len(sizes) > MOST_SPLICED or any(c.lane_step != 0 for k, c in enumerate(coordinates) if k != axis):
            return None
        return self._spliced(node, axis, coordinates)

    def _spliced(self, node: Node, axis: int, coordinates: list[Index]) -> str:
        """Reads a vector of a concatenation. One that lies across operands is shuffled together from theirs."""
        lanes, type, shapes = self.lanes, self.type_of(node.dtype), [self.nodes[k].shape for k in node.operands]
        ends = list(accumulate(shape[axis] for shape in shapes))
        parts = [
            (part, shape, end - shape[axis], end) for part, shape, end in zip(node.operands, shapes, ends, strict=True)
        ]
        along, result = self.let("int", str(coordinates[axis].first_lane)), self.let(type, "0", is_mutable=True)

        def at(coordinate: Index, shape: Shape) -> Index:
            return Index.at([*coordinates[:axis], coordinate, *coordinates[axis + 1 :]], shape)

        for part, shape, start, end in parts:
            if -(-start // lanes) < end // lanes:
                with self.block(f"if ({along} >= {start} && {along} <= {end - lanes})"):
                    within = self.number(f"{along} - {start}", end - start - lanes + 1).scaled(1, self.lane)
                    self.line(f"{result} = {self.vector(part, at(within, shape))};")
        for first in sorted(
            {end - end % lanes for end in ends if end % lanes and end - end % lanes + lanes <= ends[-1]}
        ):
            with self.block(f"if ({along} == {first})"):
                elements: list[str] = []
                for part, shape, start, end in parts:
                    taken = range(max(first, start) - start, min(first + lanes, end) - start)
                    if taken and end - start >= lanes:
                        low = min(taken.start, end - start - lanes)
                        vector = self.vector(part, at(self.lane._replace(offset=low), shape))
                        elements += [f"{vector}.s{k - low:x}" for k in taken]
                    else:
                        elements += [
                            _as_mask(self.element(part, at(Index(offset=k), shape)), node.dtype) for k in taken
                        ]
                self.line(f"{result} = ({type})({', '.join(elements)});")
        return result
