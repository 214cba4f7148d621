"""A scene as a file: SVG, DOT, or any format that a plug-in makes from the SVG."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

from explorer.graph.groups import Group
from explorer.graph.layout.layered import Point
from explorer.graph.painting import Dashes, Decor, curves, paint
from explorer.graph.scene import Rect, Scene
from explorer.graph.theme import LIGHT
from ir.files.writing import spare_inputs, write_whole
from ir.text.source import InputError, Problem

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def save(scene: Scene, path: Path, view: Rect | None = None, decor: Decor | None = None) -> None:
    """`view` crops the picture. DOT always has the whole scene."""
    from importlib.metadata import entry_points  # slow to import

    spare_inputs([path], [scene.outline.module.source.name])
    format = path.suffix.lower().lstrip(".")
    plug_ins = {entry.name: entry for entry in entry_points(group="ir_explorer.pictures")}
    if format in plug_ins:
        write_whole(path, plug_ins[format].load()(svg(scene, view, decor)))
    elif format in ("svg", "dot"):
        write_whole(path, svg(scene, view, decor) if format == "svg" else dot(scene))
    else:
        raise InputError(
            Problem(f"expected a name that ends in one of: {', '.join(['svg', 'dot', *plug_ins])}", str(path))
        )


def svg(scene: Scene, view: Rect | None = None, decor: Decor | None = None) -> str:
    canvas, view = SvgCanvas(), view or scene.rect
    paint(scene, canvas, LIGHT, decor or Decor(), view)
    return canvas.document(view)


def _pairs(points: list[Point] | tuple[Point, ...]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _stroke(colour: str | None, width: float, dashes: Dashes) -> str:
    pattern = f' stroke-dasharray="{" ".join(map(str, dashes))}"' if dashes else ""
    return f'stroke="{colour}" stroke-width="{width}"{pattern}' if colour else ""


class SvgCanvas:
    def __init__(self) -> None:
        self.elements: list[str] = []

    def document(self, view: Rect) -> str:
        left, top, width, height = round(view[0]), round(view[1]), round(view[2] - view[0]), round(view[3] - view[1])
        size = f'width="{width}" height="{height}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{left} {top} {width} {height}"'
        paper = f'<rect x="{left}" y="{top}" {size} fill="{LIGHT.background}"/>'
        return "\n".join([f'{opening} font-family="sans-serif">', paper, *self.elements, "</svg>\n"])

    def box(
        self, rect: Rect, radius: float, fill: str | None, stroke: str | None, width: float = 1, dashes: Dashes = ()
    ) -> None:
        left, top, right, bottom = rect
        place = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}" rx="{radius}"'
        self.elements.append(f'<rect {place} fill="{fill or "none"}" {_stroke(stroke, width, dashes)}/>')

    def path(self, points: list[Point], colour: str, width: float, dashes: Dashes) -> None:
        steps = "".join(f" C{_pairs(curve)}" for curve in curves(points))
        self.elements.append(f'<path d="M{_pairs(points[:1])}{steps}" fill="none" {_stroke(colour, width, dashes)}/>')

    def triangle(self, corners: list[Point], colour: str) -> None:
        self.elements.append(f'<polygon points="{_pairs(corners)}" fill="{colour}"/>')

    def text(self, text: str, left: float, right: float, y: float, size: float, colour: str, style: str = "") -> None:
        place = f'x="{(left + right) / 2:.1f}" text-anchor="middle"' if "centred" in style else f'x="{left:.1f}"'
        look = f'font-size="{size}" fill="{colour}"' + ' font-weight="bold"' * ("bold" in style)
        self.elements.append(
            f'<text {place} y="{y + size * 0.35:.1f}" {look}>{escape(_NOT_IN_XML.sub("?", text))}</text>'
        )


def dot(scene: Scene) -> str:
    numbers = {node.item: number for number, node in enumerate(scene.nodes)}

    def quoted(*lines: str) -> str:
        return '"' + "\\n".join(re.sub(r'["\\]', r"\\\g<0>", _NOT_IN_XML.sub("?", line)) for line in lines) + '"'

    def statements(group: Group) -> Iterator[str]:
        for node in (scene.places[child] for child in group.children):
            number, label = numbers[node.item], node.label
            if isinstance(node.item, Group) and node.is_open:
                yield f"subgraph cluster_{number} {{ label={quoted(label.title)}"
                yield from [f"n{number} [shape=point]"] if node.item in ends else []
                yield from statements(node.item)
                yield "}"
            else:
                fill = LIGHT.families[label.family]
                yield f'n{number} [label={quoted(label.title, *label.lines)}, fillcolor="{fill}"]'

    ends = {end for link in scene.links for end in link[:2]}
    edges = (
        f"n{numbers[source]} -> n{numbers[target]}{'' if value else ' [style=dashed]'}"
        for source, target, value, _ in scene.links
    )
    return "\n".join(
        ["digraph {", 'node [shape=box, style="rounded,filled"]', *statements(scene.outline.root), *edges, "}\n"]
    )
