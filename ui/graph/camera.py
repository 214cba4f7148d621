"""Decides which part of a scene a view shows."""

from dataclasses import dataclass

from explorer.graph.layout.layered import Point
from explorer.graph.scene import Rect, Scene

_LEAST_ZOOM, _MOST_ZOOM = 1e-5, 4.0
_READABLE = 0.62  # A graph that fits at this zoom is shown whole.
_MARGIN = 24


@dataclass
class Camera:
    """A point of the scene is at `point * zoom + (x, y)` in the view."""

    x: float = 0
    y: float = 0
    zoom: float = 1
    is_automatic: bool = True  # Until the user moves it, it goes on framing the scene as that or the view changes.

    def to_scene(self, x: float, y: float) -> Point:
        return (x - self.x) / self.zoom, (y - self.y) / self.zoom

    def to_view(self, x: float, y: float) -> Point:
        return x * self.zoom + self.x, y * self.zoom + self.y

    def pan(self, dx: float, dy: float) -> None:
        self.x, self.y, self.is_automatic = self.x + dx, self.y + dy, False

    def centre_on(self, point: Point, size: Point) -> None:
        self._put(point, size[0] / 2, size[1] / 2)
        self.is_automatic = False

    def zoom_by(self, factor: float, x: float, y: float) -> None:
        fixed = self.to_scene(x, y)
        self.zoom = min(max(self.zoom * factor, _LEAST_ZOOM), _MOST_ZOOM)
        self._put(fixed, x, y)
        self.is_automatic = False

    def fit(self, scene: Scene, size: Point) -> None:
        self.zoom = max(_LEAST_ZOOM, min(1.15, (size[0] - _MARGIN) / scene.width, (size[1] - _MARGIN) / scene.height))
        self._put((scene.width / 2, scene.height / 2), size[0] / 2, size[1] / 2)

    def frame(self, scene: Scene, size: Point) -> None:
        """Shows the whole scene if it is readable so, and otherwise its beginning."""
        self.fit(scene, size)
        if self.zoom < _READABLE:
            self.zoom = 0.85
            first = next((node for node in scene.nodes if node.is_open), None)
            left, top, right, _ = first.rect if first else (0, 0, scene.width, 0)
            inner = [
                node.rect for node in scene.nodes_in((left, top, right, top + size[1] / self.zoom)) if not node.is_open
            ]
            centres = sorted((rect[0] + rect[2]) / 2 for rect in inner) or [0]
            fits = (right - left) * self.zoom < size[0]
            self._put(((left + right) / 2 if fits else centres[len(centres) // 2], top), size[0] / 2, _MARGIN / 2)

    def show(self, rect: Rect, size: Point) -> None:
        """Brings a rectangle into view, if it is not there already."""
        (left, top), (right, bottom) = self.to_view(*rect[:2]), self.to_view(*rect[2:])
        if self.zoom < _READABLE / 2 or left < 0 or top < 0 or right > size[0] or bottom > size[1]:
            self.is_automatic = False
            if self.zoom < _READABLE:
                self.zoom = 0.85
            y = min((rect[1] + rect[3]) / 2, rect[1] + (size[1] / 2 - _MARGIN) / self.zoom)
            self._put(((rect[0] + rect[2]) / 2, y), size[0] / 2, size[1] / 2)

    def _put(self, point: Point, x: float, y: float) -> None:
        self.x, self.y = x - point[0] * self.zoom, y - point[1] * self.zoom
