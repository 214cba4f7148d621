"""Writes a scene to a file as SVG, DOT, or any format that a plug-in makes from the SVG."""

import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

from explorer.graph.groups import Group
from explorer.graph.layout.layered import Point
from explorer.graph.painting import Dashes, Decorations, curves, paint
from explorer.graph.scene import Rect, Scene
from explorer.graph.theme import LIGHT
from ir.files.writing import refuse_overwriting_inputs, write_atomically
from ir.text.source import InputError, Problem

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def save(scene: Scene, path: Path, view: Rect | None = None, decor: Decorations | None = None) -> None:
    """Writes a scene in the format that the path's suffix names. `view` crops it, though DOT always has all of it."""
    from importlib.metadata import entry_points  # It is slow to import.

    refuse_overwriting_inputs([path], [scene.outline.module.source.name])
    format = path.suffix.lower().lstrip(".")
    plug_ins = {entry.name: entry for entry in entry_points(group="ir_explorer.pictures")}
    if format in plug_ins:
        write_atomically(path, plug_ins[format].load()(svg(scene, view, decor)))
    elif format == "svg":
        write_atomically(path, svg(scene, view, decor))
    elif format == "dot":
        write_atomically(path, dot(scene))
    else:
        formats = ", ".join(["svg", "dot", *plug_ins])
        raise InputError(Problem(f"expected a name that ends in one of: {formats}", str(path)))


def svg(scene: Scene, view: Rect | None = None, decor: Decorations | None = None) -> str:
    canvas, view = SvgCanvas(), view or scene.rect
    paint(scene, canvas, LIGHT, decor or Decorations(), view)
    return canvas.document(view)


def _coordinates(points: list[Point] | tuple[Point, ...]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _stroke(colour: str | None, width: float, dashes: Dashes) -> str:
    pattern = f' stroke-dasharray="{" ".join(map(str, dashes))}"' if dashes else ""
    return f'stroke="{colour}" stroke-width="{width}"{pattern}' if colour else ""


class SvgCanvas:
    """An SvgCanvas is a canvas that collects SVG elements."""

    def __init__(self) -> None:
        self.elements: list[str] = []

    def document(self, view: Rect) -> str:
        left, top, width, height = round(view[0]), round(view[1]), round(view[2] - view[0]), round(view[3] - view[1])
        size = f'width="{width}" height="{height}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="{left} {top} {width} {height}"'
        background = f'<rect x="{left}" y="{top}" {size} fill="{LIGHT.background}"/>'
        return "\n".join([f'{opening} font-family="sans-serif">', background, *self.elements, "</svg>\n"])

    def box(
        self, rect: Rect, radius: float, fill: str | None, stroke: str | None, width: float = 1, dashes: Dashes = ()
    ) -> None:
        left, top, right, bottom = rect
        position = f'x="{left:.1f}" y="{top:.1f}" width="{right - left:.1f}" height="{bottom - top:.1f}" rx="{radius}"'
        self.elements.append(f'<rect {position} fill="{fill or "none"}" {_stroke(stroke, width, dashes)}/>')

    def path(self, points: list[Point], colour: str, width: float, dashes: Dashes) -> None:
        segments = "".join(f" C{_coordinates(curve)}" for curve in curves(points))
        self.elements.append(
            f'<path d="M{_coordinates(points[:1])}{segments}" fill="none" {_stroke(colour, width, dashes)}/>'
        )

    def triangle(self, corners: list[Point], colour: str) -> None:
        self.elements.append(f'<polygon points="{_coordinates(corners)}" fill="{colour}"/>')

    def text(self, text: str, left: float, right: float, y: float, size: float, colour: str, style: str = "") -> None:
        position = f'x="{(left + right) / 2:.1f}" text-anchor="middle"' if "centred" in style else f'x="{left:.1f}"'
        font = f'font-size="{size}" fill="{colour}"'
        if "bold" in style:
            font += ' font-weight="bold"'
        content = escape(_NOT_IN_XML.sub("?", text))
        self.elements.append(f'<text {position} y="{y + size * 0.35:.1f}" {font}>{content}</text>')


def dot(scene: Scene) -> str:
    """Returns a scene in Graphviz's language, with a cluster for each open group."""
    numbers = {node.item: number for number, node in enumerate(scene.nodes)}
    endpoints = {end for edge in scene.edges for end in (edge.source, edge.target)}

    def statements(group: Group) -> Iterator[str]:
        for child in group.children:
            node, number = scene.nodes_by_item[child], numbers[child]
            label = node.label
            if isinstance(child, Group) and node.is_open:
                yield f"subgraph cluster_{number} {{ label={_dot_string(label.title)}"
                if child in endpoints:
                    yield f"n{number} [shape=point]"  # An edge cannot end at a cluster itself.
                yield from statements(child)
                yield "}"
            else:
                fill = LIGHT.families[label.family]
                yield f'n{number} [label={_dot_string(label.title, *label.lines)}, fillcolor="{fill}"]'

    lines = ["digraph {", 'node [shape=box, style="rounded,filled"]', *statements(scene.outline.root)]
    for edge in scene.edges:
        style = "" if edge.value else " [style=dashed]"
        lines.append(f"n{numbers[edge.source]} -> n{numbers[edge.target]}{style}")
    return "\n".join([*lines, "}\n"])


def _dot_string(*lines: str) -> str:
    escaped = (re.sub(r'["\\]', r"\\\g<0>", _NOT_IN_XML.sub("?", line)) for line in lines)
    return '"' + "\\n".join(escaped) + '"'
