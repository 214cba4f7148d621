"""Runs passes for `benchmarks.matching`, in a framework's own Python: `python -m benchmarks.real_passes ORACLE`.

Each line of input is a JSON pair of a module and a pipeline. Each line of output is the new module, or null.
"""

import json
import sys
from importlib import import_module

from benchmarks.mutations.evidence import Refused


def main() -> None:
    oracle = import_module(f"benchmarks.mutations.{sys.argv[1]}")
    for line in sys.stdin:
        try:
            result = oracle.transformed(*json.loads(line))
        except Refused:
            result = None
        print(json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
