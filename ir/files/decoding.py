"""From a file's bytes to its text."""

import gzip
import io
import re
import sys
import zlib
from pathlib import Path

from ir.graphdef.binary import graph_text, hlo_module
from ir.text.source import InputError, Problem, Source

MAX_BYTES = 2 << 30  # protobuf's own limit
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_FROM_HLO_PROTO = (
    'python -c "import sys; from jaxlib import _jax, xla_client; '
    "module = xla_client.XlaComputation(open(sys.argv[1], 'rb').read()[{start}:{end}]); "
    'print(_jax.mlir.xla_computation_to_mlir_module(module))" FILE > out.mlir'
)
_FROM_EVENTS = (
    'python -c "import sys, tensorflow as tf; events = tf.compat.v1.train.summary_iterator(sys.argv[1]); '
    "graphs = [event.graph_def for event in events if event.graph_def] or sys.exit('it holds no graph'); "
    "open('out.pb', 'wb').write(graphs[-1])\" FILE"
)
_OTHER_FORMATS = {
    rb".{2}\x00{6}.{4}(?:\x09.{8})?\x1a.brain\.Event:": ("a TensorBoard event file", _FROM_EVENTS),
    rb"ML\xefR.{1,4}StableHLO": ("a StableHLO portable artifact", "stablehlo-translate --deserialize FILE -o out.mlir"),
    rb"ML\xefR": ("MLIR bytecode", "mlir-opt --allow-unregistered-dialect FILE -o out.mlir"),
    rb".{4}TFL3": ("a LiteRT flatbuffer", "flatbuffer_translate --tflite-flatbuffer-to-mlir FILE -o out.mlir"),
    rb"\x08.\x12.[A-Za-z][\w.-]+[\x1a\x22\x28\x32\x3a]|\x08.\x3a": ("an ONNX model", "onnx-mlir --EmitONNXIR FILE"),
    rb"(?:\s|//[^\n]*+)*+HloModule ": ("XLA's HLO text", "xla-translate --hlo-text-to-mlir-hlo FILE -o out.mlir"),
    rb"BC\xc0\xde|; ModuleID": ("LLVM IR", "mlir-translate --import-llvm FILE -o out.mlir"),
    rb"\xff\xfe|\xfe\xff": ("UTF-16 text", "iconv -f UTF-16 -t UTF-8 FILE"),
    rb"\x89HDF": ("an HDF5 model", "keras.saving.load_model(FILE).export(FOLDER)"),
    rb"PK\x03\x04": ("a zip archive", "unzip FILE"),
    rb"\xfd7zXZ": ("compressed with xz", "unxz FILE"),
    rb"\x28\xb5\x2f\xfd": ("compressed with zstd", "unzstd FILE"),
    rb"version https://git-lfs": ("a Git LFS pointer", "git lfs pull"),
}


def read_source(path: str | Path) -> Source:
    """`-` is standard input. A binary GraphDef gives its text form."""
    name = "<stdin>" if str(path) == "-" else str(path)
    try:
        return Source(normalized(_text_of(_bytes_of(path), name)), name)
    except OSError as error:
        message = error.strerror or str(error)
    except (EOFError, ValueError, zlib.error) as error:
        message = str(error)
    except MemoryError:
        message = "there is not enough memory to read this file"
    raise InputError(Problem(message, name))


def normalized(text: str) -> str:
    """Without a byte-order mark, carriage returns or a terminal's colours."""
    text = text.removeprefix("\ufeff")
    text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
    return _COLOUR.sub("", text) if "\x1b" in text else text


def _bytes_of(path: str | Path) -> bytes:
    too_large = ValueError(f"this is larger than the limit of {MAX_BYTES >> 30} GiB")
    if str(path) != "-" and Path(path).stat().st_size > MAX_BYTES:
        raise too_large
    data = sys.stdin.buffer.read() if str(path) == "-" else Path(path).read_bytes()
    if data.startswith(b"\x1f\x8b"):
        if gzip.GzipFile(fileobj=io.BytesIO(data)).seek(MAX_BYTES + 1) > MAX_BYTES:  # counts, and keeps nothing
            raise too_large
        return gzip.decompress(data)
    return data


def _not_read(kind: str, command: str) -> ValueError:
    return ValueError(f"this is {kind}, which IR Explorer does not read; convert it with: {command}")


def _text_of(data: bytes, name: str) -> str:
    is_binary = _BINARY.search(data, 0, 1024)
    if is_binary and (module := hlo_module(data)):
        start = data.index(module)
        raise _not_read("an HLO proto", _FROM_HLO_PROTO.format(start=start, end=start + len(module)))
    try:
        if is_binary and (text := graph_text(data)):
            return text
    except ValueError as error:
        raise ValueError(f"this binary GraphDef is damaged: {error}") from None
    for magic, (kind, command) in _OTHER_FORMATS.items():
        if re.match(magic, data[:4096], re.DOTALL):
            raise _not_read(kind, command)
    if is_binary:
        wanted = "TableGen text" if name.endswith(".td") else "MLIR text or a GraphDef"
        message = f"expected {wanted}, found the control byte {is_binary[0][0]:#04x}"
        raise Source(data[: is_binary.start()].decode(errors="replace"), name).error(is_binary.start(), message)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        readable = Source(data[: error.start].decode(), name)
        message = f"expected UTF-8 text, found the byte {data[error.start]:#04x}; save the file as UTF-8"
        raise readable.error(len(readable.text), message) from None
