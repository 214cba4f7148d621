"""Represents one cell. It holds the cell's JSON as the file had it, so that what we do not understand is kept."""

from __future__ import annotations

import re
import uuid
from copy import deepcopy
from typing import Any

from ir.files.formats import TEXT_FORMATS

Json = dict[str, Any]

# Each kind has a title, and a language that it is coloured as.
KINDS = {
    "python": ("Python", "python"),
    "markdown": ("Markdown", "markdown"),
    **{format.name: (format.title, format.name) for format in TEXT_FORMATS[::-1]},
    "rules": ("Patterns", "tablegen"),
    "raw": ("Raw", "text"),
}
MOST_PRINTED = 2_000_000  # A cell keeps so many characters of one stream, and drops the middle of any more.
_HEADER = re.compile(rf"%%({'|'.join(format.name for format in TEXT_FORMATS)}|rules)\b.*\n?")


class Cell:
    def __init__(self, data: Json) -> None:
        self.data = data
        self.state = ""  # It is "waiting", "running" or empty.
        self.output_version = 0

    @staticmethod
    def new(source: str = "", type: str = "code") -> Cell:
        data = {"id": uuid.uuid4().hex[:12], "cell_type": type, "metadata": {}, "source": source}
        return Cell(data | ({"execution_count": None, "outputs": []} if type == "code" else {}))

    @property
    def source(self) -> str:
        return self.data.get("source", "")

    @property
    def is_code(self) -> bool:
        return self.data["cell_type"] == "code"

    @property
    def kind(self) -> str:
        if self.is_code:
            header = _HEADER.match(self.source)
            return header[1] if header else "python"
        return "markdown" if self.data["cell_type"] == "markdown" else "raw"

    @property
    def outputs(self) -> list[Json]:
        return self.data.get("outputs", []) if self.is_code else []

    def copy(self) -> Cell:
        return Cell(deepcopy(self.data) | {"id": Cell.new().data["id"]})

    def with_source(self, source: str, type: str = "") -> Cell:
        """Returns a cell to take this one's place, with its metadata but no outputs."""
        fresh = Cell.new(source, type or self.data["cell_type"]).data
        dropped = {"cell_type", "source", "execution_count", "outputs"}
        if fresh["cell_type"] == "code":
            dropped.add("attachments")
        own = {key: value for key, value in self.data.items() if key not in dropped}
        return Cell(fresh | own)

    def as_kind(self, kind: str) -> Cell:
        body = _HEADER.sub("", self.source, 1) if self.kind not in ("python", "markdown", "raw") else self.source
        if kind in ("markdown", "raw"):
            return self.with_source(body, kind)
        return self.with_source(body if kind == "python" else f"%%{kind}\n{body}", "code")

    def set_outputs(self, outputs: list[Json]) -> None:
        """Replaces the outputs. Their list is never changed in place, so a shallow copy of a cell is a snapshot."""
        self.data["outputs"] = outputs
        self.output_version += 1

    def add_output(self, output: Json) -> None:
        outputs = self.outputs
        if output["output_type"] == "stream":
            if outputs and (outputs[-1]["output_type"], outputs[-1].get("name")) == ("stream", output["name"]):
                outputs, output = outputs[:-1], output | {"text": outputs[-1]["text"] + output["text"]}
            if len(text := output["text"]) > MOST_PRINTED:
                output = output | {"text": f"{text[: MOST_PRINTED // 2]}\n[…]\n{text[-MOST_PRINTED // 4 :]}"}
        self.set_outputs([*outputs, output])
