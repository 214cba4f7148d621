"""This package has each op's one lowering onto the primitives. Importing it fills the table of lowerings."""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
