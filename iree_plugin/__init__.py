"""This plug-in reads IREE's dialects, and restates its functions and dispatches in ops that run. See docs/iree.md."""

from explorer.plugins import Files

DIALECTS = Files("IreeOps.td", "normalizer.py", parsers=["parsers.py"])
