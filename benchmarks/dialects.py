"""Compares how we read ops that have an `assemblyFormat` with the generic form that their own compiler prints.

Run it as `python -m benchmarks.dialects SUITE FOLDER --tool OPT --include MLIR_INCLUDE`. An op is `exact` if its name,
operands, result types, attributes, regions and successors are the tool's, `opaque` if we say that we cannot read it,
and `wrong` otherwise. A part of a test that the tool refuses is left out, and so is an op that has no text.
`mlir-tblgen` says which ops have a format.
"""

import argparse
import hashlib
import json
import re
import subprocess
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from ir.builtin.types import UNKNOWN
from ir.core import Op, Value
from ir.dialects.registry import Extension
from ir.files.decoding import read_source
from ir.files.modules import read_module
from ir.files.splitting import PART_MARKER, parts_in
from ir.ods.loader import read_dialect
from ir.text.source import InputError, Source

OUTCOMES = ("exact", "opaque", "wrong")
GENERIC = ("--mlir-print-op-generic", "--mlir-print-local-scope", "--allow-unregistered-dialect")
# These are MLIR's own definitions, under its include folder.
UPSTREAM = """
    Affine/IR/AffineOps Arith/IR/ArithOps Bufferization/IR/BufferizationOps Complex/IR/ComplexOps
    ControlFlow/IR/ControlFlowOps Func/IR/FuncOps GPU/IR/GPUOps Index/IR/IndexOps LLVMIR/LLVMOps
    Linalg/IR/LinalgOps Linalg/IR/LinalgRelayoutOps Math/IR/MathOps MemRef/IR/MemRefOps SCF/IR/SCFOps
    Shape/IR/ShapeOps Tensor/IR/TensorOps Tosa/IR/TosaOps UB/IR/UBOps Vector/IR/VectorOps
"""
UPSTREAM_IN_IREE = """
    AMDGPU/IR/AMDGPU LLVMIR/ROCDLOps MLProgram/IR/MLProgramOps NVGPU/IR/NVGPUOps PDL/IR/PDLOps SPIRV/IR/SPIRVOps
    Transform/IR/TransformOps Linalg/TransformOps/LinalgMatchOps Linalg/TransformOps/LinalgTransformOps
"""
# Every format has an `attr-dict`, unlike the grammar that the description of an op with a C++ parser may give.
_DOCUMENTED_FORMAT = re.compile(r"^operation ::= `([\w.]+)`(?:(?!```).)*attr-dict", re.MULTILINE | re.DOTALL)
_PROBE = re.compile(r'"probe\.text"\(\) \{text(?: = (.*))?\} : \(\) -> \(\)')


class Suite(NamedTuple):
    """A Suite names its include folders and the files that define its ops, and any more of MLIR's that it uses."""

    include_dirs: tuple[str, ...] = ()
    definitions: tuple[str, ...] = ()
    upstream: str = ""


SUITES = {
    "iree": Suite(("compiler/src",), ("compiler/src/**/*Ops.td",), UPSTREAM_IN_IREE),
    "torch-mlir": Suite(("include",), ("include/**/IR/T*Ops.td",), "MLProgram/IR/MLProgramOps"),
    "programs": Suite(),
}


class Tool:
    """A Tool is a program whose output is kept on disk, by its arguments and its input."""

    def __init__(self, command: str, cache: Path) -> None:
        self.command, self.cache = command, cache

    def output(self, arguments: Sequence[str], text: str = "") -> str:
        key = hashlib.sha256(json.dumps([self.command, arguments, text]).encode()).hexdigest()
        path = self.cache / key
        if not path.exists():
            run = subprocess.run([self.command, *arguments], input=text.encode(), capture_output=True, check=False)
            path.write_bytes(run.stdout)
        return path.read_text(errors="replace")

    def generic_forms(self, parts: Sequence[str]) -> list[str]:
        """Returns each part in generic form, or blank if the tool refuses it or crashes on it."""
        separator = f"\n{PART_MARKER}\n"
        printed = self.output([*GENERIC, "--split-input-file"], separator.join(parts)).split(f"{PART_MARKER}\n")
        if len(printed) == len(parts):
            return printed
        return [self.output(GENERIC, part) for part in parts]

    def respelled(self, texts: Sequence[str]) -> dict[str, str]:
        """Returns the tool's spelling of each attribute or type that it can parse."""
        probes = self.generic_forms([f'"probe.text"() {{text = {text}}} : () -> ()' for text in texts]) if texts else []
        found = {text: _PROBE.search(probe) for text, probe in zip(texts, probes, strict=True)}
        return {text: match[1] or "unit" for text, match in found.items() if match}


class Difference(NamedTuple):
    """A Difference is a part of an op that the two readings spell differently. An absent part is blank."""

    cause: str
    ours: str
    theirs: str


class Reading(NamedTuple):
    name: str
    place: str
    why_opaque: str = ""
    differences: Sequence[Difference] = ()


def paired(theirs: Op, ours: Op) -> Iterator[tuple[Op, Op]]:
    """Pairs two ops and, by their names, the ops inside them."""
    yield theirs, ours
    their_children, our_children = list(theirs.children()), list(ours.children())
    names = [op.name for op in their_children], [op.name for op in our_children]
    for _, start, end, our_start, our_end in SequenceMatcher(None, *names, autojunk=False).get_opcodes():
        if end - start == our_end - our_start:
            for pair in zip(their_children[start:end], our_children[our_start:our_end], strict=True):
                yield from paired(*pair)


def is_implied(op: Op, pairs: dict[Op, Op], source: Source) -> bool:
    """Says whether an opaque op's C++ made an op that has no text: a terminator, or the body of `linalg.matmul`."""
    around = pairs.get(op.parent) if op.parent else None
    if op in pairs or around is None or not around.is_opaque:
        return False
    if not around.regions:
        return True
    rest = source.text[max((child.end for child in around.children()), default=around.start) : around.end]
    return op.next is None and op.name not in rest


def is_same_value(ours: Value, theirs: Value, pairs: dict[Op, Op]) -> bool:
    """Says whether two values have one definition. An opaque op's arguments are in no known order."""
    if theirs.owner is None or ours.owner is None or pairs.get(theirs.owner) is not ours.owner:
        return False
    if ours.producer and theirs.producer:
        return ours.producer.results.index(ours) == theirs.producer.results.index(theirs)
    if ours.block and theirs.block:
        return ours.owner.is_opaque or ours.block.arguments.index(ours) == theirs.block.arguments.index(theirs)
    return False


def successor_positions(op: Op) -> list[int]:
    labels = [block.label for block in op.block.region.blocks] if op.block else []
    return [labels.index(label) if label in labels else -1 for label in op.successors]


def attribute_text(op: Op, name: str, like: Op) -> str:
    """Returns an attribute's text or, if it is left out, its default under the definition of `like`."""
    signature = like.definition.signature
    attribute = op.attributes.get(name) or (signature.default(name) if signature else None)
    spec = like.definition.spec
    is_flag = spec and name in spec.attributes and spec.attributes[name].kind == "unit"
    if attribute is None or (is_flag and attribute.text == "false"):  # A unit property that is not set prints so.
        return ""
    return attribute.text


def aspects(op: Op, ours: Op) -> dict[str, str]:
    """Returns the text of each thing about an op that is compared, but for where its operands come from."""
    found = {"name": op.name, "successors": str(successor_positions(op))}
    found |= {"operand count": str(len(op.operands)), "result count": str(len(op.results))}
    found |= {f"result {position}": result.type.text for position, result in enumerate(op.results)}
    found["blocks"] = str([[len(list(block)) for block in region.blocks] for region in op.regions])
    arguments = [argument for region in op.regions for block in region.blocks for argument in block.arguments]
    found |= {f"argument {position}": argument.type.text for position, argument in enumerate(arguments)}
    return found | {f"attribute {name}": attribute_text(op, name, ours) for name in op.attributes}


def differences(ours: Op, theirs: Op, pairs: dict[Op, Op]) -> Iterator[Difference]:
    our_aspects, their_aspects = aspects(ours, ours), aspects(theirs, ours)
    for name in ours.attributes.keys() ^ theirs.attributes.keys():
        our_aspects[f"attribute {name}"] = attribute_text(ours, name, ours)
        their_aspects[f"attribute {name}"] = attribute_text(theirs, name, ours)
    for cause in their_aspects | our_aspects:
        if our_aspects.get(cause) != their_aspects.get(cause):
            yield Difference(cause, our_aspects.get(cause, ""), their_aspects.get(cause, ""))
    for position, (our_value, their_value) in enumerate(zip(ours.operands, theirs.operands, strict=False)):
        if not is_same_value(our_value, their_value, pairs):
            yield Difference(f"operand {position}", our_value.name, "another value")
        elif our_value.type is not UNKNOWN and our_value.type.text != their_value.type.text:
            yield Difference(f"type of operand {position}", our_value.type.text, their_value.type.text)


def readings(source: Source, generic: str, dialects: Sequence[Extension], formatted: set[str]) -> Iterator[Reading]:
    """Yields how we read each op of a part that has a format."""
    theirs = read_module(Source(generic)).op
    try:
        pairs = dict(paired(theirs, read_module(source, recover=True, dialects=dialects).op))
    except InputError:
        pairs = {}
    for their_op in theirs.walk():
        if their_op.name not in formatted or is_implied(their_op, pairs, source):
            continue
        op = pairs.get(their_op)
        place = f"{source.name}:{source.line_of(op.start) if op else source.first_line}"
        if op is None:
            yield Reading(their_op.name, place, "not found")
        elif op.is_opaque:
            yield Reading(their_op.name, place, "syntax")
        elif any(result.type is UNKNOWN for result in op.results):
            yield Reading(their_op.name, place, "result type")
        else:
            yield Reading(their_op.name, place, differences=list(differences(op, their_op, pairs)))


def outcomes(found: Sequence[Reading], tool: Tool) -> Iterator[tuple[str, str, Reading]]:
    """Yields each op's outcome and its cause. Two spellings are one value if the tool prints ours as theirs."""
    texts = {difference.ours for reading in found for difference in reading.differences}
    respelled = tool.respelled(sorted(texts - {""}))
    for reading in found:
        real = [each for each in reading.differences if respelled.get(each.ours) != each.theirs]
        if reading.why_opaque:
            yield "opaque", reading.why_opaque, reading
        elif real:
            yield "wrong", real[0].cause, reading._replace(differences=real)
        else:
            yield "exact", "", reading


def print_report(results: Sequence[tuple[str, str, Reading]]) -> None:
    by_cause: dict[tuple[str, str, str], list[Reading]] = defaultdict(list)
    by_dialect: dict[str, Counter[str]] = defaultdict(Counter)
    for outcome, cause, reading in results:
        by_dialect[reading.name.partition(".")[0]][outcome] += 1
        if outcome != "exact":
            by_cause[outcome, reading.name, cause].append(reading)
    for (outcome, name, cause), group in sorted(by_cause.items(), key=lambda item: (item[0][0], len(item[1]))):
        print(f"{outcome}: {len(group)} {name}, {cause}: {group[0].place}")
        for difference in group[0].differences[:1]:
            print(f"    ours {difference.ours[:100] or 'absent'}, theirs {difference.theirs[:100] or 'absent'}")
    print(f"\n| dialect | ops | {' | '.join(OUTCOMES)} | exact, % |")
    print("| --- |" + " ---: |" * (len(OUTCOMES) + 2))
    for name, counts in [*sorted(by_dialect.items()), ("**all**", sum(by_dialect.values(), Counter()))]:
        cells = " | ".join(str(counts[outcome]) for outcome in OUTCOMES)
        print(f"| {name} | {counts.total()} | {cells} | {100 * counts['exact'] / max(counts.total(), 1):.2f} |")


def upstream_files(include: Path, names: str) -> list[Path]:
    return [include / "mlir/Dialect" / f"{name}.td" for name in names.split()]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("folder", type=Path, help="the checkout, or any folder of programs in MLIR's own dialects")
    parser.add_argument("--tool", required=True, help="iree-opt, torch-mlir-opt or mlir-opt")
    parser.add_argument("--include", required=True, type=Path, help="MLIR's include folder")
    parser.add_argument("--tblgen", default="mlir-tblgen")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "irx-generic-forms"))
    parser.add_argument("--sample", type=int, default=1, metavar="N", help="take one file in N")
    parser.add_argument("--only", default="", metavar="REGEX", help="take the files whose paths match")
    parser.add_argument("--built-in", action="store_true", help="load no ODS for the dialects that are built in")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    suite, folder = SUITES[arguments.suite], arguments.folder
    arguments.cache.mkdir(parents=True, exist_ok=True)
    tool, tblgen = Tool(arguments.tool, arguments.cache), Tool(arguments.tblgen, arguments.cache)

    include_dirs = [arguments.include, *(folder / name for name in suite.include_dirs)]
    upstream, own = (upstream_files(arguments.include, names) for names in (UPSTREAM, suite.upstream))
    own += sorted(path for pattern in suite.definitions for path in folder.glob(pattern))
    formatted: set[str] = set()
    for path in upstream + own:
        documentation = tblgen.output(["--gen-op-doc", *(f"-I{name}" for name in include_dirs), str(path)])
        if not documentation:
            print(f"{arguments.tblgen} finds no ops in {path}")
        formatted.update(_DOCUMENTED_FORMAT.findall(documentation))
    loaded = own if arguments.built_in else upstream + own
    dialects = []
    for path in loaded:
        try:
            dialects.append(read_dialect(read_source(path), include_dirs))
        except InputError as error:  # Some files that are named for ops define none.
            print(f"Left out {path.name}: {error.problem.message}")

    paths = [path for path in sorted(folder.rglob("*.mlir")) if re.search(arguments.only, str(path))]
    results: list[tuple[str, str, Reading]] = []
    part_count = refused = 0
    for path in paths[:: arguments.sample]:
        sources = [part.read() for part in parts_in(read_source(path))]
        found: list[Reading] = []
        for source, generic in zip(sources, tool.generic_forms([source.text for source in sources]), strict=True):
            part_count += 1
            if generic.strip():
                found += readings(source, generic, dialects, formatted)
            else:
                refused += 1
        results += outcomes(found, tool)
    print_report(results)
    print(f"\nThe tool refused {refused} of {part_count} parts, in {len(paths[:: arguments.sample])} files.")


if __name__ == "__main__":
    main()
