"""Paints the graph straight from the scene, and only as much of it as is in view."""

from weakref import WeakKeyDictionary

from PySide6.QtCore import QPoint, QPointF, QRect, Qt
from PySide6.QtGui import QColor, QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import QRubberBand, QWidget

from explorer.graph.groups import GraphItem, Group
from explorer.graph.labels import TITLE_HEIGHT
from explorer.graph.layout.layered import Point
from explorer.graph.painting import TITLE_ZOOM, Decorations, paint
from explorer.graph.scene import Rect, Scene, SceneNode
from explorer.session.document import Document
from explorer.session.workspace import Workspace
from ui.graph.camera import Camera
from ui.graph.canvas import QtCanvas
from ui.graph.overlays import Minimap, paint_legend
from ui.widgets import look

_DRAG_START = 4  # pixels
_TRIANGLE_WIDTH = 22  # A click this near a group's left edge opens or closes it.
_ARROWS = {Qt.Key.Key_Left: (-1, 0), Qt.Key.Key_Right: (1, 0), Qt.Key.Key_Up: (0, -1), Qt.Key.Key_Down: (0, 1)}
_ADDING = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.ShiftModifier


class GraphView(QWidget):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._cameras: WeakKeyDictionary[Document, Camera] = WeakKeyDictionary()
        self._scene: Scene | None = None
        self._document: Document | None = None
        self._was_narrowed = False
        self._decor = Decorations()
        self.minimap = Minimap(self, self._centre_on)
        self._pressed_at = self._dragged_to = QPoint()
        self._is_dragging = self._is_adding = False
        self._band = QRubberBand(QRubberBand.Shape.Rectangle, self)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setAttribute(Qt.WidgetAttribute.WA_OpaquePaintEvent)
        self.setMinimumSize(240, 160)
        self.setAccessibleName("Graph")
        workspace.events.scene.subscribe(self._follow_scene)
        workspace.events.selection.subscribe(self._follow_selection)
        workspace.events.highlights.subscribe(self._follow_selection)
        workspace.events.result.subscribe(self._redecorate)
        workspace.events.breakpoints.subscribe(self._redecorate)
        workspace.events.status.subscribe(self._follow_status)

    @property
    def camera(self) -> Camera:
        document = self._workspace.document
        return self._cameras.setdefault(document, Camera()) if document else Camera()

    @property
    def _size(self) -> Point:
        return self.width(), self.height()

    def place_of(self, item: GraphItem) -> QPoint:
        """Returns the middle of the title of an item's node."""
        assert self._scene
        left, top, right, _ = self._scene.nodes_by_item[self._scene.shown(item) or item].rect
        return QPointF(*self.camera.to_view((left + right) / 2, top + TITLE_HEIGHT / 2)).toPoint()

    def zoom(self, factor: float) -> None:
        self.camera.zoom_by(factor, self.width() / 2, self.height() / 2)
        self.redraw()

    def fit(self) -> None:
        if self._scene:
            self.camera.fit(self._scene, self._size)
            self.camera.is_automatic = False
            self.redraw()

    def redraw(self) -> None:
        self.minimap.show_view(self.view)
        self.update()

    def _centre_on(self, x: float, y: float) -> None:
        self.camera.centre_on((x, y), self._size)
        self.redraw()

    # Following the document

    def _follow_status(self) -> None:
        if not self._scene:  # The empty view shows what is being waited for.
            self.update()

    def _follow_scene(self) -> None:
        document = self._workspace.document
        before = self._scene if document is self._document else None
        self._scene = document.drawing.scene if document else None
        self._document = document
        if document and self._scene is not before:
            self._move_camera(document, before)
        self._follow_selection()

    def _move_camera(self, document: Document, before: Scene | None) -> None:
        """Frames a new scene, or else keeps the user's place in it."""
        drawing, scene, focus = document.drawing, document.drawing.scene, document.selection.focus
        is_redrawn = before is not None and before.outline is not scene.outline
        is_narrowed = bool(drawing.only)
        shows_other_ops = is_narrowed != self._was_narrowed or (is_narrowed and is_redrawn)
        self._was_narrowed = is_narrowed
        if (before and shows_other_ops) or (self.camera.is_automatic and not (before and drawing.anchor)):
            self.camera.frame(scene, self._size)
        elif before:
            self._keep_place(before, scene, drawing.anchor)
        if is_redrawn and shows_other_ops and focus and not drawing.is_close_up:
            self._show([focus])
        elif is_redrawn and not document.is_diff:
            self._show(list(drawing.marks))

    def _keep_place(self, before: Scene, after: Scene, anchor: GraphItem | None) -> None:
        """Pans so that the anchor, or else the first node in view that is still there, does not move on the screen."""
        in_view = [node for node in before.within(self.view, limit=500)[0] if not node.is_open]
        candidates = [before.nodes_by_item[anchor], *in_view] if anchor and anchor in before.nodes_by_item else in_view
        counterparts = {}
        if before.outline is not after.outline:
            counterparts = {after.outline.identity(node.item): node for node in after.nodes}
        for old in candidates:
            if new := after.nodes_by_item.get(old.item) or counterparts.get(before.outline.identity(old.item)):
                (left, top, right, _), zoom = new.rect, self.camera.zoom
                self.camera.pan((old.rect[0] + old.rect[2] - left - right) / 2 * zoom, (old.rect[1] - top) * zoom)
                return
        # The nodes in view were closed in a group, or a group of them has opened.
        if holder := next(filter(None, (after.shown(node.item) for node in in_view)), None):
            self._show([holder])
        elif not after.within(self.view, limit=1)[0]:
            self.camera.frame(after, self._size)

    def _follow_selection(self) -> None:
        if document := self._workspace.document:
            self._show(document.drawing.revealed)
        self._redecorate()

    def _show(self, items: list[GraphItem]) -> None:
        scene = self._scene
        shown = [scene.nodes_by_item[node].rect for item in items if (node := scene.shown(item))] if scene else []
        if shown:
            lefts, tops, rights, bottoms = zip(*shown, strict=True)
            covered = self.minimap.width() if self.minimap.isVisible() else 0
            clear = self.width() - covered, self.height()
            self.camera.show((min(lefts), min(tops), max(rights), max(bottoms)), clear)

    def _redecorate(self) -> None:
        self._decor = self._workspace.document.decor() if self._workspace.document else Decorations()
        self.minimap.show_scene(self._scene, self._decor)
        self.redraw()

    @property
    def view(self) -> Rect:
        """Returns the part of the scene that is in view."""
        return (*self.camera.to_scene(0, 0), *self.camera.to_scene(*self._size))

    def _node_at(self, point: QPointF) -> SceneNode | None:
        return self._scene.node_at(*self.camera.to_scene(point.x(), point.y())) if self._scene else None

    # Qt's events

    def paintEvent(self, event: QPaintEvent) -> None:
        theme, camera = look.theme(), self.camera
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(theme.background))
            if not self._scene:
                painter.setPen(QColor(theme.faint))
                hint = self._workspace.activity or "Open or drop an MLIR or GraphDef file"
                painter.drawText(self.rect(), Qt.AlignmentFlag.AlignCenter, hint)
                return
            painter.setRenderHint(QPainter.RenderHint.Antialiasing, camera.zoom >= TITLE_ZOOM)
            painter.translate(camera.x, camera.y)
            painter.scale(camera.zoom, camera.zoom)
            paint(self._scene, QtCanvas(painter), theme, self._decor, self.view, camera.zoom)
            painter.resetTransform()
            paint_legend(QtCanvas(painter), theme, self._decor, self.height())

    def resizeEvent(self, event: QResizeEvent) -> None:
        if self._scene and self.camera.is_automatic:
            self.camera.frame(self._scene, self._size)
        self.redraw()

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Zooms for a wheel. For a touchpad, which reports pixels, it pans unless Ctrl is down."""
        if event.pixelDelta().isNull() or event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            self.camera.zoom_by(1.0015 ** event.angleDelta().y(), event.position().x(), event.position().y())
        else:
            self.camera.pan(event.pixelDelta().x(), event.pixelDelta().y())
        self.redraw()

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._pressed_at = self._dragged_to = event.position().toPoint()
        self._is_dragging, self._is_adding = False, bool(event.modifiers() & _ADDING)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point = event.position().toPoint()
        self._is_dragging |= (point - self._pressed_at).manhattanLength() > _DRAG_START
        if self._is_dragging and self._is_adding:
            self._band.setGeometry(QRect(self._pressed_at, point).normalized())
            self._band.show()
        elif self._is_dragging:
            self.camera.pan(point.x() - self._dragged_to.x(), point.y() - self._dragged_to.y())
            self._dragged_to = point
            self.redraw()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        document, was_banding = self._workspace.document, self._band.isVisible()
        self._band.hide()
        if document and self._scene and was_banding:
            band = self._band.geometry()
            area = (*self.camera.to_scene(band.left(), band.top()), *self.camera.to_scene(band.right(), band.bottom()))
            document.selection.select(node.item for node in self._scene.nodes_in(area) if not node.is_open)
        elif document and not self._is_dragging and event.button() == Qt.MouseButton.LeftButton:
            node = self._node_at(event.position())
            document.selection.select([node.item] if node else [], toggle=self._is_adding)
            x, _ = self.camera.to_scene(event.position().x(), 0)
            if node and isinstance(node.item, Group) and x < node.rect[0] + _TRIANGLE_WIDTH:
                document.drawing.toggle(node.item)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        self._is_dragging = True  # The release that follows is then no click.
        if (node := self._node_at(event.position())) and self._workspace.document:
            self._workspace.document.navigation.enter(node.item)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        document = self._workspace.document
        direction = _ARROWS.get(Qt.Key(event.key()))
        if direction and event.modifiers() & Qt.KeyboardModifier.ShiftModifier:
            self.camera.pan(direction[0] * -80, direction[1] * -80)
            self.redraw()
        elif direction and document:
            document.navigation.move(*direction)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter) and document and document.selection.focus:
            document.navigation.enter(document.selection.focus)
        else:
            super().keyPressEvent(event)
