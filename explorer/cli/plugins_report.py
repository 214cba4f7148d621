"""Loads each entry point of the installed plug-ins for `irx plugins`, and lists them."""

from explorer.cli.output import BAD_INPUT, SUCCESS, print_json, print_problems, print_table
from explorer.rewriting.installed import files_loader
from explorer.rewriting.loading import load_dialects, load_rules
from explorer.rewriting.packs import PACKS
from ir import plugins
from ir.files.converters import converters
from ir.text.source import InputError, Problem


def report(as_json: bool) -> int:
    entries = [entry for group in plugins.GROUPS for entry in plugins.entry_points(group).values()]
    faults = {entry: _fault_of(entry) for entry in entries}
    if as_json:
        print_json([vars(entry) | {"fault": fault.message if fault else ""} for entry, fault in faults.items()])
    elif entries:
        rows = [(entry.package, entry.group, entry.name, "fails" if faults[entry] else "loads") for entry in entries]
        print_table(rows, "<<<<")
        print_problems(filter(None, faults.values()))
    else:
        print("No plug-in is installed.")
    return BAD_INPUT if any(faults.values()) or plugins.failures() else SUCCESS


def _fault_of(entry: plugins.EntryPoint) -> Problem | None:
    if entry.group == "packs" and entry.name in PACKS:
        return entry.problem("is left out, as that pack is built in")
    if entry.group == "formats" and entry not in converters().values():
        return entry.problem("is left out, as its name is not a suffix that is free")
    try:
        if entry.group == "dialects":
            entry.load(files_loader(entry, load_dialects))
        elif entry.group == "packs":
            entry.load(files_loader(entry, load_rules))
        else:
            entry.load(plugins.as_function)
    except InputError as error:
        return error.problem
    return None
