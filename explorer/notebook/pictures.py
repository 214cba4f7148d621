"""Accepts only pictures that refer to nothing outside themselves. Qt goes by content, so media types are ignored."""

import re
from base64 import b64decode, b64encode
from typing import NamedTuple
from xml.parsers import expat

SVG = "image/svg+xml"
RASTERS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/bmp": rb"BM",
}
_DATA_URL = re.compile(r"data:image/[\w.+-]+;base64,([A-Za-z0-9+/=\s]*)")


class Picture(NamedTuple):
    kind: str  # This is its media type.
    content: bytes

    @property
    def url(self) -> str:
        return f"data:{self.kind};base64,{b64encode(self.content).decode()}"


def raster(encoded: str) -> Picture:
    """Decodes base64, and raises ValueError unless it starts as one of the rasters does."""
    content = b64decode(encoded)
    for kind, signature in RASTERS.items():
        if re.match(signature, content):
            return Picture(kind, content)
    raise ValueError("this is no raster picture")


def raster_at(url: str) -> Picture:
    """Decodes a `data:` URL, and raises ValueError for any other."""
    if not (match := _DATA_URL.fullmatch(url)):
        raise ValueError("this picture is not inside the notebook")
    return raster(match[1])


def vector(svg: str) -> Picture:
    """Raises ValueError unless all that the SVG refers to is its own elements, and rasters inside it."""

    def refuse(*_: object) -> None:
        raise ValueError("this picture may refer to another file")

    def check_doctype(name: str, system: str | None, public: str | None, has_definitions: bool) -> None:
        if has_definitions:  # Qt's parser may expand an entity that this one passes over.
            refuse()

    def check_element(element: str, attributes: dict[str, str]) -> None:
        takes_files = element.lower().endswith("image")  # To these, even `#x` is a file's name.
        for name, link in attributes.items():
            if name.endswith("href") and element != "a" and (takes_files or not link.startswith("#")):
                raster_at(link)

    parser = expat.ParserCreate()
    parser.StartElementHandler = check_element
    parser.StartDoctypeDeclHandler = check_doctype
    parser.ProcessingInstructionHandler = refuse
    try:
        parser.Parse(content := svg.encode(), True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    return Picture(SVG, content)
