"""This package lowers the tosa dialect, as the TOSA specification defines it.

A REQUIRE of the specification is a trap where MLIR lowers the op to one that traps, and poison otherwise.
"""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
