"""Draws timings on any canvas. A chart records where it put each timing, so that a view can answer the mouse."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from explorer.formatting import duration_text, op_label, shortened
from explorer.graph.painting import Canvas
from explorer.graph.scene import Rect
from explorer.graph.theme import Theme
from explorer.timing.text import name_text, op_text, roofline_text

if TYPE_CHECKING:
    from explorer.timing.profile import Timing
    from ir.core import Op
    from kernels.runtime.execution import Roofline

ROW, LABELS = 18, 190  # These are the height of a bar and the width of the names beside it, in pixels.
_TEXT, _AXIS = 11, 20
_MOST_DOTS = 400


@dataclass
class Chart:
    canvas: Canvas
    theme: Theme
    rect: Rect
    selected: Container[Op] = ()
    places: list[tuple[Rect, Timing]] = field(default_factory=list)

    def bars(self, timings: Sequence[Timing]) -> None:
        """Draws a bar for as many of the slowest ops as fit."""
        left, top, right, bottom = self.rect
        slowest = sorted(timings, key=lambda timing: -timing.seconds)[: int((bottom - top) // ROW)]
        start, total = left + LABELS + 80, sum(timing.seconds for timing in timings)
        for row, timing in enumerate(timing for timing in slowest if timing.seconds):
            y, share = top + row * ROW, timing.seconds / slowest[0].seconds
            end = start + max(1, share * (right - start - 110))
            self._label(
                shortened(f"{op_text(timing).partition('.')[2]}  {name_text(timing)}", 42),
                left + 4,
                start - 4,
                y + ROW / 2,
            )
            self._mark((start, y + 2, end, y + ROW - 2), 2, self.theme.heat_colour(share), timing)
            self._label(f"{duration_text(timing.seconds)}  {timing.seconds / total:.0%}", end + 6, right, y + ROW / 2)

    def timeline(self, timings: Sequence[Timing], shown: tuple[float, float] = (0, 1)) -> None:
        """Draws one row for each kind of op. `shown` is a part of the run, in fractions of its length."""
        left, top, right, bottom = self.rect
        spans = sorted(((*span, timing) for timing in timings for span in timing.spans), key=lambda span: span[0])
        if not spans:
            return
        first, last = spans[0][0], max(start + seconds for start, seconds, _ in spans)
        length = (last - first) or 1e-9
        early, late = (share * length for share in shown)
        origin, scale = left + LABELS, (right - 10 - left - LABELS) / (late - early)
        kinds = _kinds(timings, max(2, int((bottom - top - _AXIS) // ROW)))
        for row, name in enumerate(kinds):
            self._label(shortened(name, 30), left + 4, origin - 4, top + (row + 0.5) * ROW)
        step = _round_step((late - early) / 7)
        for number in range(math.ceil(early / step), int(late / step) + 1):
            x = origin + (number * step - early) * scale
            self.canvas.box((x, top, x + 1, bottom - _AXIS), 0, self.theme.groups[1], None)
            self._label(f"{number * step * 1e3:.6g} ms", x - 40, x + 40, bottom - _AXIS / 2, "centred")
        reached = [-math.inf] * len(kinds)
        for start, seconds, timing in spans:
            row = kinds.index(timing.op.name) if timing.op.name in kinds else len(kinds) - 1
            x0, x1 = (origin + (at - first - early) * scale for at in (start, start + seconds))
            if x1 >= max(origin, reached[row]) and x0 <= right - 10:  # Of those within one pixel, one is drawn.
                x0, y = max(x0, origin), top + row * ROW
                x1 = reached[row] = max(min(x1, right - 10), x0 + 1)
                self._mark((x0, y + 2, x1, y + ROW - 2), 0, self._colour(row), timing)
                if x1 - x0 > 50:
                    self._label(op_label(timing.op), x0 + 3, x1 - 2, y + ROW / 2, colour=self.theme.ink)

    def roofline(self, timings: Sequence[Timing], limit: Roofline) -> None:
        """Plots each op that computes by its operations per byte and per second. A dot's area goes with its time."""
        dots = sorted((t for t in timings if t.flops and t.bytes and t.seconds), key=lambda t: -t.seconds)[:_MOST_DOTS]
        left, top, right, bottom = self.rect[0] + 60, self.rect[1] + _AXIS, self.rect[2] - LABELS, self.rect[3] - _AXIS
        ridge = limit.flops / limit.bytes
        across = _decades([ridge / 10, ridge * 4, *(t.flops / t.bytes for t in dots)])
        up = _decades([limit.flops, 10.0 ** across[0] * limit.bytes, *(t.flops_per_second for t in dots)])

        def place(intensity: float, rate: float) -> tuple[float, float]:
            x, y = ((math.log10(v) - axis[0]) / (len(axis) - 1) for v, axis in ((intensity, across), (rate, up)))
            return left + x * (right - left), bottom - y * (bottom - top)

        least, (knee, roof) = 10.0 ** across[0], place(ridge, limit.flops)
        under = [(left, bottom), place(least, least * limit.bytes), (knee, roof), (right, roof), (right, bottom)]
        self.canvas.triangle(under, self.theme.washes["selected"])
        for power in across:
            x = place(10.0**power, limit.flops)[0]
            self.canvas.box((x, top, x + 0.5, bottom), 0, self.theme.border, None)
            self._label(f"{10.0**power:g}", x - 30, x + 30, bottom + _AXIS / 2, "centred")
        for power in up:
            y = place(ridge, 10.0**power)[1]
            self.canvas.box((left, y, right, y + 0.5), 0, self.theme.border, None)
            self._label(f"{10.0 ** (power - 9):g}", left - 56, left - 4, y, "centred")
        self._label(f"GFLOP/s, under the {roofline_text(limit)}", left - 50, right, top - _AXIS / 2 - 2)
        self._label("FLOP per byte", right + 24, right + LABELS, bottom + _AXIS / 2)
        kinds = _kinds(dots, max(2, min(len(self.theme.categories), int((bottom - top) // ROW))))
        for number, name in enumerate(kinds):
            y = top + (number + 0.5) * ROW
            self.canvas.box((right + 12, y - 4, right + 20, y + 4), 4, self._colour(number), self.theme.edge)
            self._label(shortened(name, 26), right + 24, right + LABELS, y)
        for timing in dots:
            x, y = place(timing.flops / timing.bytes, timing.flops_per_second)
            size = 3 + 6 * math.sqrt(timing.seconds / dots[0].seconds)
            kind = kinds.index(timing.op.name) if timing.op.name in kinds else len(kinds) - 1
            self._mark((x - size, y - size, x + size, y + size), size, self._colour(kind), timing)

    def _colour(self, number: int) -> str:
        return self.theme.categories[number % len(self.theme.categories)]

    def _mark(self, rect: Rect, radius: float, colour: str, timing: Timing) -> None:
        edge = (self.theme.accents["selected"], 2.4) if timing.op in self.selected else (self.theme.edge, 0.6)
        self.canvas.box(rect, radius, colour, *edge)
        self.places.append((rect, timing))

    def _label(self, text: str, left: float, right: float, y: float, style: str = "", colour: str = "") -> None:
        self.canvas.text(text, left, right, y, _TEXT, colour or self.theme.faint, style)


def _kinds(timings: Sequence[Timing], most: int) -> list[str]:
    """Returns the ops' names, the costliest first. If they are too many, the last stands for the rest."""
    seconds = Counter[str]()
    for timing in timings:
        seconds.update({timing.op.name: timing.seconds})
    names = [name for name, total in seconds.most_common() if total]
    return names if len(names) <= most else [*names[: most - 1], "other ops"]


def _round_step(least: float) -> float:
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)


def _decades(values: Sequence[float]) -> range:
    return range(math.floor(math.log10(min(values))), math.ceil(math.log10(max(values))) + 1)
