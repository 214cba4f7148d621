"""Declares the commands of `irx`. Each imports what it needs when it runs, so that a small job starts quickly."""

import io
import os
import shlex
import sys
import traceback
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import explorer
from explorer.cli.output import BAD_INPUT, escaped_output, print_ir, print_json, print_table, progress
from explorer.cli.reading import Reader, read_parts
from explorer.rewriting.packs import pack_summaries
from ir.files.modules import Modules
from ir.files.writing import refuse_overwriting_inputs
from ir.module import Module
from ir.text.source import InputError, Problem

if TYPE_CHECKING:
    from explorer.rewriting.passes import Timeline
    from explorer.running.program import Program

app = typer.Typer(
    help="Read, draw, rewrite and run MLIR and GraphDef. Exits 0 if fine, 1 on a difference, 2 on bad input or a fault "
    "of its own, and 3 if something could not be checked.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
FileArgument = Annotated[
    str, typer.Argument(help="MLIR, a GraphDef, a pass log, a folder, or - for stdin.", show_default=False)
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
PartOption = Annotated[int | None, typer.Option(help="Only this part, dump or file, counted from 0.")]


def _repeated_option(help: str, *flags: str) -> Any:
    return typer.Option(*flags, help=f"{help} May be repeated.", show_default=False)


DialectOption = Annotated[
    list[str] | None, _repeated_option("A .td file of ODS, or a .py file of meanings (which is run).", "--dialect")
]
IncludeOption = Annotated[list[Path] | None, _repeated_option("Where to look for includes.", "--include", "-I")]
ProjectOption = Annotated[
    bool | None,
    typer.Option(
        "--trust-project/--no-project",
        help="Use all that ir-explorer.toml names, Python too, without asking; or ignore that file.",
        show_default=False,
    ),
]


@app.command()
def stats(
    file: FileArgument,
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    part: PartOption = None,
    json: JsonOption = False,
) -> None:
    """Count the ops, by name."""
    modules = Reader(dialect, include, project).read(file, part)
    counts = Counter(op.name for module in modules for op in module.walk())
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    if json:
        print_json({"total": counts.total(), "ops": dict(ranked)})
    else:
        print_table([(str(count), name) for name, count in [*ranked, ("total", counts.total())]], "><")


@app.command("print")
def print_text(
    file: FileArgument,
    generic: Annotated[bool, typer.Option("--generic", help="Use MLIR's generic form for every op.")] = False,
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    part: PartOption = None,
    json: JsonOption = False,
) -> None:
    """Print the IR."""
    modules = Reader(dialect, include, project).open(file)
    texts = [module.to_text(generic) for module in read_parts(modules, part)]
    if json:
        print_json({"modules": texts})
    else:
        separator = "// -----\n" if generic else modules.separator
        print_ir(separator.join(texts))


@app.command()
def draw(
    file: FileArgument,
    output: Annotated[Path, typer.Option("--output", "-o", help="The picture: .svg, .png, .pdf or .dot.")],
    expand: Annotated[bool, typer.Option("--expand", help="Open every group.")] = False,
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    part: PartOption = 0,
) -> None:
    """Draw the graph, as the window first shows it."""
    from explorer.graph.export import save
    from explorer.graph.first_view import first_view
    from explorer.graph.outline import Outline
    from explorer.graph.scene import Scene

    module = Reader(dialect, include, project).read(file, part)[0]
    with progress("Drawing"):
        outline = Outline(module)
        save(Scene(outline, outline.all_groups() if expand else first_view(outline)), output)


@app.command()
def rewrite(
    file: FileArgument,
    rules: Annotated[list[str] | None, _repeated_option("A .td file, a .py file (which is run), or a pack.")] = None,
    check: Annotated[bool, typer.Option("--check", help="Run each step before and after, and compare.")] = False,
    only: Annotated[list[str] | None, _repeated_option("Use just this rule.")] = None,
    disable: Annotated[list[str] | None, _repeated_option("Switch off this rule.")] = None,
    top_down: Annotated[bool | None, typer.Option("--top-down/--bottom-up", help="Which op is tried first.")] = None,
    pick: Annotated[list[int] | None, _repeated_option("First take this match, as --matches numbers it.")] = None,
    steps: Annotated[int | None, typer.Option(min=0, help="Stop after so many steps.")] = None,
    breakpoints: Annotated[
        list[str] | None, _repeated_option("Stop after a step of this rule, op or verdict.", "--break")
    ] = None,
    matches: Annotated[bool, typer.Option("--matches", help="List the matches that are left.")] = False,
    why_not: Annotated[list[str] | None, _repeated_option("List this rule's nearest misses.")] = None,
    at: Annotated[str | None, typer.Option(help="Say why not at this op: a line, a value's name or a kind.")] = None,
    stats: Annotated[bool, typer.Option("--stats", help="List each rule's tries, hits and time.")] = False,
    export: Annotated[Path | None, typer.Option(help="A lit test to write for the first that differs.")] = None,
    pipeline: Annotated[str | None, typer.Option(help='A command to run for its passes: "mlir-opt --cse".')] = None,
    input: Annotated[
        list[str] | None, _repeated_option("Check passes on this: NAME=[1, 2], NAME=FILE.npy, or FILE.npz.")
    ] = None,
    device: Annotated[str | None, typer.Option(help="Check passes on gpu, cpu, reference, or a named device.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Check passes in at most so many processes.")] = None,
    save_inputs: Annotated[
        Path | None, typer.Option(help="An .npz file for the inputs on which a pass differs.")
    ] = None,
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    part: PartOption = None,
    json: JsonOption = False,
) -> None:
    """Apply rules until none matches, and print the steps and the IR. With no rules, list the passes of a log."""
    for_passes = {"--input": input, "--device": device, "--jobs": jobs, "--save-inputs": save_inputs}
    check = check or export is not None or any(for_passes.values())
    if rules and pipeline:
        raise InputError(Problem("give either --rules or --pipeline"))
    reader = Reader(dialect, include, project, runs=True)
    unread = Modules.at(file)
    lists_passes = bool(pipeline) or (unread.are_dumps and not rules)
    configuration = reader.configuration(file, None if lists_passes else rules or ())
    opened = unread.using(configuration.dialects)
    origins = rules or configuration.rules
    read_paths = [file, *origins, *configuration.dialect_files, *_input_paths(input)]
    refuse_overwriting_inputs([export, save_inputs], read_paths)
    if lists_passes or not origins:
        from explorer.cli.passes_report import CheckRequest, report
        from explorer.running.array_files import read_options

        request = CheckRequest(read_options(input or []), device, jobs, export, save_inputs) if check else None
        raise typer.Exit(report(_timeline(opened, part, pipeline), request, json))
    if misplaced := [option for option, value in for_passes.items() if value]:
        raise InputError(Problem(f"{misplaced[0]} is for checking passes, and not the steps of rules"))
    from explorer.cli import rewrite_report

    modules = read_parts(opened, part)
    loaded = configuration.load_rules(origins)
    options = rewrite_report.RewriteOptions(
        check=check,
        only=only or (),
        disable=disable or (),
        top_down=top_down,
        pick=pick or (),
        steps=steps,
        breakpoints=breakpoints or (),
        why_not=why_not or (),
        at=at,
        lists_matches=matches,
        lists_statistics=stats,
    )
    traces = [rewrite_report.run_rules(module, loaded, options) for module in modules]
    if export:
        rewrite_report.export_first_difference(export, traces, origins, configuration)
    raise typer.Exit(rewrite_report.report(traces, options, json))


def _input_paths(options: list[str] | None) -> list[str]:
    """Returns what may be files among some values of `--input`, each of which is either FILE or NAME=FILE."""
    return [path for option in options or () for path in (option, option.partition("=")[2])]


def _timeline(modules: Modules, part: int | None, pipeline: str | None) -> "Timeline":
    """Returns the passes of a log or, with `pipeline`, of that command run on a file."""
    from explorer.rewriting.passes import Timeline
    from explorer.rewriting.pipeline import offered_command

    if pipeline:
        module = read_parts(modules, part or 0)[0]
        with progress("Running the pipeline"):
            return explorer.passes(module, pipeline)
    if not modules.are_dumps:
        offer = offered_command(modules.parts[0].read())
        hint = f"; its RUN line suggests --pipeline {shlex.quote(offer)}" if offer else ""
        raise InputError(Problem(f"this is no pass log, so give --rules or --pipeline{hint}", modules.name))
    with progress("Listing passes"):
        return Timeline(modules)


@app.command()
def reduce(
    file: FileArgument,
    after: Annotated[str | None, typer.Argument(help="A later version that differs.", show_default=False)] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Where to write the small case.")] = None,
    pipeline: Annotated[str | None, typer.Option(help='A tool that miscompiles or crashes: "mlir-opt --cse".')] = None,
    test: Annotated[str | None, typer.Option(help="A command that fails. It gets the file as %s, or on stdin.")] = None,
    lit_test: Annotated[Path | None, typer.Option(help="A lit test to write, with FileCheck lines.")] = None,
    tool: Annotated[str | None, typer.Option(help="The *-opt that the lit test runs.")] = None,
    timeout: Annotated[float | None, typer.Option(min=0.001, help="The seconds that one candidate may take.")] = None,
    jobs: Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="How many commands run at once.")] = None,
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    part: PartOption = None,
    json: JsonOption = False,
) -> None:
    """Cut a log, two files that differ, or the input of a failing command down to a few ops that still fail."""
    from explorer.cli.reduce_report import report

    refuse_overwriting_inputs([output, lit_test], [file, after, *(dialect or ())])
    if output and lit_test and output.resolve() == lit_test.resolve():
        raise InputError(Problem("give --output and --lit-test different files"))
    reader = Reader(dialect, include, project, runs=True)
    modules = reader.open(file)
    if after is None and pipeline is None and test is None and not modules.are_dumps:
        raise InputError(Problem("this is no pass log, so give a second file, --pipeline or --test", modules.name))
    source = modules if part is None else read_parts(modules, part)[0]
    later = reader.read(after, part or 0)[0] if after else None
    search = partial(explorer.reduce, source, later, pipeline=pipeline, test=test, timeout=timeout, jobs=jobs)
    raise typer.Exit(report(lambda progress: search(progress=progress), output, lit_test, tool, json))


@app.command()
def packs(json: JsonOption = False) -> None:
    """List the packs of rules, built in or from plug-ins."""
    summaries = pack_summaries()
    if json:
        print_json(summaries)
    else:
        print_table(summaries.items(), "<<")


@app.command()
def plugins(json: JsonOption = False) -> None:
    """Load all that the installed plug-ins add, and list it with any fault."""
    from explorer.cli.plugins_report import report

    raise typer.Exit(report(json))


@app.command()
def run(
    file: FileArgument,
    device: Annotated[str | None, typer.Option(help="gpu, cpu, reference, or part of a device's name.")] = None,
    entry: Annotated[str, typer.Option(help="The function to run.")] = "main",
    output: Annotated[list[str] | None, typer.Option(help="A value or node to compute. May be repeated.")] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the generated inputs.")] = 0,
    fuse: Annotated[bool, typer.Option("--fuse", help="Merge ops into groups, and time each group.")] = False,
    input: Annotated[
        list[str] | None, typer.Option(help="NAME=[1, 2], NAME=FILE.npy, or FILE.npz. May be repeated.")
    ] = None,
    compare: Annotated[bool, typer.Option(help="Compare the results with the NumPy reference's.")] = True,
    against: Annotated[str | None, typer.Option(help="A second device. Finds the first op that diverges.")] = None,
    first_nan: Annotated[bool, typer.Option("--first-nan", help="Find the first op that gives a NaN.")] = False,
    skip_unsupported: Annotated[bool, typer.Option("--skip-unsupported", help="Run the rest if an op cannot.")] = False,
    save: Annotated[Path | None, typer.Option(help="An .npz file for the outputs.")] = None,
    reproducer: Annotated[Path | None, typer.Option(help="An .mlir file for the ops, with their inputs.")] = None,
    repeats: Annotated[int | None, typer.Option(min=1, help="How many runs to take each median over.")] = None,
    timings: Annotated[list[Path] | None, _repeated_option("A .csv, .json (Chrome trace), .svg or .cl file.")] = None,
    roofline: Annotated[bool, typer.Option("--roofline", help="Measure the device, and hold each op to it.")] = False,
    beside: Annotated[str | None, typer.Option(help="An earlier file, to time side by side.")] = None,
    beside_device: Annotated[str | None, typer.Option(help="A second device, to time side by side.")] = None,
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    part: PartOption = 0,
    json: JsonOption = False,
) -> None:
    """Run on given or generated inputs. Prints the results and each op's time."""
    from explorer.cli import run_report
    from explorer.running.array_files import read_options
    from explorer.running.reproducer import inputs_beside
    from explorer.timing.export import writer_for

    @progress("Building kernels")
    def prepare(module: Module, device: str | None) -> "Program":
        program = explorer.prepare(module, given, output, entry, device, fuse, seed, skip_unsupported)
        program.warns = False  # The report prints them, with their places.
        return program

    reader = Reader(dialect, include, project, runs=True)
    module = reader.read(file, part)[0]
    given = read_options(input or [])
    read_paths = [file, beside, *(dialect or ()), *_input_paths(input)]
    written_paths = [save, *(timings or ())]
    if reproducer:
        written_paths += [reproducer, inputs_beside(reproducer)]
    refuse_overwriting_inputs(written_paths, read_paths)
    for path in timings or ():
        writer_for(path)  # It refuses a wrong suffix before the run.
    program = prepare(module, device)
    if reproducer:
        program.save_reproducer(reproducer)
    is_search = against or first_nan
    if not is_search or save or timings:
        result = run_report.measure(program, repeats, explains_fallback=device is None)
        for path in timings or ():
            result.save_timings(path)
        if save:
            result.save(save)
    if is_search:
        unfused = program.on(program.device) if fuse else program
        raise typer.Exit(run_report.report_search(module, unfused, against, json))
    if beside or beside_device:
        other_module = reader.read(beside, 0)[0] if beside else module
        other_result = run_report.measure(prepare(other_module, beside_device or device), repeats)
        raise typer.Exit(run_report.report_side_by_side(other_result, result, json))
    raise typer.Exit(run_report.report(program, result, compare, roofline, json))


@app.command()
def ops(json: JsonOption = False) -> None:
    """List the ops that run."""
    from explorer.cli import ops_report

    if json:
        print_json(ops_report.names())
    else:
        print(ops_report.markdown(), end="")


@app.command()
def diff(
    before: FileArgument,
    after: FileArgument,
    parts: Annotated[tuple[int, int], typer.Option(help="Which part or dump of each, counted from 0.")] = (0, 0),
    dialect: DialectOption = None,
    include: IncludeOption = None,
    project: ProjectOption = None,
    json: JsonOption = False,
) -> None:
    """List the added, removed and changed ops, matched by structure and not by SSA name."""
    from explorer.cli.diff_report import report
    from explorer.diff.changes import Diff

    reader = Reader(dialect, include, project)
    sides = reader.read(before, parts[0])[0], reader.read(after, parts[1])[0]
    with progress("Comparing"):
        found = Diff(*sides)
    raise typer.Exit(report(found, json))


@app.command()
def devices(json: JsonOption = False) -> None:
    """List the devices, best first, and why any does not work."""
    from kernels.devices import REFERENCE, all_devices, choose, driver_advice

    found = all_devices()
    if json:
        print_json(
            [
                {
                    "name": device.name,
                    "kind": device.kind,
                    "platform": device.platform,
                    "works": not device.fault,
                    "fault": device.fault,
                }
                for device in found
            ]
        )
    else:
        rows = []
        for device in found:
            state = f"does not work: {device.fault}" if device.fault else "works"
            rows.append((device.kind, device.name, device.platform, state))
        print_table(rows, "<<<<")
    if choose(None) == REFERENCE:
        print(driver_advice(), file=sys.stderr)


def main() -> None:
    """Runs `irx` on the process's arguments."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Only the commands are wrapped, so that the help keeps its colours.
    irx: Any = typer.main.get_command(app)
    for command in irx.commands.values():
        command.invoke = partial(_invoke, command.invoke)
    irx()


@escaped_output()
def _invoke(command: Callable[[Any], None], context: Any) -> None:
    """Runs a command with its output escaped, and turns an error into a message and an exit status."""
    try:
        command(context)
    except (typer.Exit, typer.Abort, typer.BadParameter, BrokenPipeError):
        raise  # Typer turns these into an exit status.
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(BAD_INPUT)
    except OSError as error:
        print(Problem(error.strerror or str(error), os.fspath(error.filename or "")), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except Exception:
        traceback.print_exc()
        print("error: this is a fault in IR Explorer, and says nothing about your IR", file=sys.stderr)
        sys.exit(BAD_INPUT)
