"""What the benchmarks share: timing, and a table of our figure beside the peer's."""

import gc
import statistics
import time
from collections.abc import Callable


def best_of(repeats: int, job: Callable[[], object]) -> float:
    """The least of several times, in seconds. What a job returns is freed outside the timing."""
    times = []
    for _ in range(repeats):
        gc.collect()
        start = time.perf_counter()
        kept = job()
        times.append(time.perf_counter() - start)
        del kept
    return min(times)


def steady_time(job: Callable[[], object], seconds: float = 0.4) -> float:
    """The median of calls made one straight after another, once the threads of an earlier job have gone to sleep."""
    time.sleep(0.15)
    times: list[float] = []
    while len(times) < 7 or sum(times) < seconds:
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def print_header() -> None:
    print("| case | ours | peer | peer's time | peer ÷ ours |\n| --- | --- | --- | --- | --- |")


def print_row(case: str, ours: float, peer: str, theirs: float) -> None:
    print(f"| {case} | {ours:.3g} s | {peer} | {theirs:.3g} s | {theirs / ours:.2f} |", flush=True)
