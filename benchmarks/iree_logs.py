"""Checks `iree-compile` logs of three models, counts the passes that are checked, and plants faults in the dumps.

python benchmarks/iree_logs.py [--compiler PATH] [--cpu generic] [--only shares|faults] [--unchecked] [MODEL ...]
"""

import argparse
import re
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import explorer

MODELS = {
    "matmul": """
func.func @main(%a: tensor<30x50xf32>, %b: tensor<50x70xf32>) -> tensor<30x70xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<30x70xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<30x70xf32>) -> tensor<30x70xf32>
  %c = linalg.matmul ins(%a, %b : tensor<30x50xf32>, tensor<50x70xf32>) outs(%zeros : tensor<30x70xf32>)
      -> tensor<30x70xf32>
  return %c : tensor<30x70xf32>
}""",
    "softmax": """
func.func @main(%x: tensor<12x100xf32>) -> tensor<12x100xf32> {
  %empty = tensor.empty() : tensor<12x100xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<12x100xf32>) outs(%empty : tensor<12x100xf32>) -> tensor<12x100xf32>
  return %y : tensor<12x100xf32>
}""",
    "network": """
func.func @main(%x: tensor<1x12x12x3xf32>, %filter: tensor<3x3x3x8xf32>, %bias: tensor<8xf32>, %w: tensor<200x10xf32>)
    -> tensor<1x10xf32> {
  %conv = stablehlo.convolution(%x, %filter) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {pad = [[1, 0], [1, 0]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<1x12x12x3xf32>, tensor<3x3x3x8xf32>) -> tensor<1x11x11x8xf32>
  %biases = stablehlo.broadcast_in_dim %bias, dims = [3] : (tensor<8xf32>) -> tensor<1x11x11x8xf32>
  %sum = stablehlo.add %conv, %biases : tensor<1x11x11x8xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<1x11x11x8xf32>
  %relu = stablehlo.maximum %sum, %zeros : tensor<1x11x11x8xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %pool = "stablehlo.reduce_window"(%relu, %lowest)
      <{window_dimensions = array<i64: 1, 2, 2, 1>, window_strides = array<i64: 1, 2, 2, 1>}> ({
  ^bb0(%u: tensor<f32>, %v: tensor<f32>):
    %max = stablehlo.maximum %u, %v : tensor<f32>
    stablehlo.return %max : tensor<f32>
  }) : (tensor<1x11x11x8xf32>, tensor<f32>) -> tensor<1x5x5x8xf32>
  %flat = stablehlo.reshape %pool : (tensor<1x5x5x8xf32>) -> tensor<1x200xf32>
  %y = stablehlo.dot_general %flat, %w, contracting_dims = [1] x [0]
      : (tensor<1x200xf32>, tensor<200x10xf32>) -> tensor<1x10xf32>
  return %y : tensor<1x10xf32>
}""",
}
BANNER = re.compile(r"^(?=// -----// IR Dump)", re.MULTILINE)


def short_loop(dump: str) -> str:
    """Leaves out the last tile of the workgroups' loop."""
    found = re.search(r"(scf\.forall .*? to \()(\d+)(.*? step \()(\d+)|(scf\.forall .*? in \()(\d+)", dump)
    if not found:
        return dump
    group, step = (2, int(found[4])) if found[2] else (6, 1)
    return f"{dump[: found.start(group)]}{int(found[group]) - step}{dump[found.end(group) :]}"


def wrong_reduction(dump: str) -> str:
    """Combines the first vector's lanes with `maxnumf` in place of a sum, or subtracts in place of an addition."""
    changed = re.sub(r"(#vector\.kind<|vector\.multi_reduction <)add>", r"\1maxnumf>", dump, count=1)
    return changed if changed != dump else re.sub(r"arith\.addf(?=.*vector<)", "arith.subf", dump, count=1)


def lost_write(dump: str) -> str:
    """Erases the last write of a vector to memory."""
    head, found, tail = dump.rpartition("vector.transfer_write")
    return head + tail.partition("\n")[2] if found else dump


def lost_workgroup(dump: str) -> str:
    return re.sub(r"(?<=workgroup_count_hint\()([2-9]|\d\d+)", lambda count: str(int(count[0]) - 1), dump, count=1)


FAULTS: dict[str, tuple[str, Callable[[str], str]]] = {
    "tiling": ("TileAndDistributeToWorkgroups", short_loop),
    "vectorization": ("GenericVectorization", wrong_reduction),
    "bufferization": ("IREEComprehensiveBufferize", lost_write),
    "distribution": ("ReconcileTranslationInfo", lost_workgroup),
}


def compiled(model: str, options: argparse.Namespace, folder: Path) -> Path:
    source, log = folder / f"{model}.mlir", folder / f"{model}.log"
    source.write_text(MODELS[model])
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    dumps = ["--mlir-disable-threading", "--mlir-print-ir-after-all"]
    if options.only_changes:
        dumps.append("--mlir-print-ir-after-change")
    command = [options.compiler, *target, f"--iree-llvmcpu-target-cpu={options.cpu}", *dumps]
    with log.open("w") as stderr:
        subprocess.run([*command, source, "-o", folder / "out.vmfb"], stderr=stderr, check=True)
    return log


def is_in_scope(dumps: list[str]) -> list[bool]:
    """Marks the dumps up to the end of flow, and those of a dispatch from the HAL's interface until LLVM."""
    end_of_flow = next(number for number, dump in enumerate(dumps) if "!stream.resource" in dump)
    return [
        number < end_of_flow or ("hal.interface.binding" in dump and not re.search(r"util\.func|llvm\.func", dump))
        for number, dump in enumerate(dumps)
    ]


def report_shares(log: Path, dumps: list[str], lists_unchecked: bool) -> None:
    start = time.process_time()
    timeline = explorer.passes(log)
    blamed = timeline.first_difference(jobs=1)
    seconds = time.process_time() - start
    scope = is_in_scope(dumps)
    print(f"  {seconds:.0f} s of CPU time in this process, blamed: {blamed and blamed.name}")
    passes = [each for each in timeline.passes if scope[each.number]]
    for label, chosen in (("down to vectors and memrefs", passes), ("in all", timeline.passes)):
        verdicts = Counter(each.verdict for each in chosen)
        checked = len(chosen) - verdicts["unchecked"]
        print(f"  {label}: {checked} of {len(chosen)} checked ({checked / len(chosen):.0%}), {dict(verdicts)}")
    for each in passes if lists_unchecked else ():
        if each.verdict == "unchecked":
            print(f"    {each.number} {each.name.partition(':')[0]}: {each.check.reason}")


def report_faults(dumps: list[str], folder: Path) -> None:
    """Plants each fault in each dump where it applies, one at a time. The log keeps only the dumps around it."""
    for kind, (pass_name, plant) in FAULTS.items():
        planted = found = 0
        for number, dump in enumerate(dumps):
            if pass_name in dump.partition("\n")[0] and (wrong := plant(dump)) != dump:
                executable = next(each for each in reversed(dumps[:number]) if "\nhal.executable " in each)
                log = folder / "wrong.log"
                log.write_text("".join([executable, dumps[number - 1], wrong, *dumps[number + 1 : number + 9]]))
                blamed = explorer.passes(log).first_difference(jobs=1)
                planted += 1
                found += blamed is not None and blamed.number == 2
        print(f"  faults in {kind}: {found} of {planted} found at their dump", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--compiler", default="iree-compile")
    parser.add_argument("--cpu", default="host")
    parser.add_argument("--only-changes", action="store_true", help="dump only after a pass that changes the IR")
    parser.add_argument("--keep", type=Path, help="a folder for the logs")
    parser.add_argument("--unchecked", action="store_true", help="list the unchecked passes down to memrefs")
    parser.add_argument("--only", choices=["shares", "faults"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        for model in options.models:
            log = compiled(model, options, folder)
            dumps = BANNER.split(log.read_text())[1:]
            print(f"{model}: {len(dumps)} dumps")
            if options.only != "faults":
                report_shares(log, dumps, options.unchecked)
            if options.only != "shares":
                report_faults(dumps, folder)


if __name__ == "__main__":
    main()
