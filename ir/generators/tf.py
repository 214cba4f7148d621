"""Prints `tf.signatures` from the OpDefs of an installed TensorFlow: `python -m ir.generators.tf`."""

from typing import Any


def _argument(argument: Any) -> str:
    from tensorflow.core.framework.types_pb2 import DataType

    type = argument.type_attr or argument.type_list_attr or DataType.Name(argument.type)
    count = argument.number_attr or argument.type_list_attr
    return f"{argument.name}:{type}{f'*{count}' if count else ''}"


def _default(value: Any) -> str:
    from tensorflow.core.framework.types_pb2 import DataType

    match value.WhichOneof("value"):
        case "b":
            return str(value.b).lower()
        case "i":
            return str(value.i)
        case "f":
            return f"{value.f:.6e}:f32" if value.f - value.f == 0 else "?"
        case "s":
            return f'"{value.s.decode()}"' if value.s.replace(b"_", b"").isalnum() or not value.s else "?"
        case "type":
            return DataType.Name(value.type)
        case "list" if not (value.list.s or value.list.f or value.list.b or value.list.type or value.list.shape):
            return f"[{','.join(map(str, value.list.i))}]"
    return "?"


def main() -> None:
    import tensorflow as tf
    from tensorflow.python.framework import op_def_registry

    print(f"# The OpDefs of TensorFlow {tf.__version__} (Apache-2.0), as ir/generators/tf.py lists them.")
    for name in sorted(dir(tf.raw_ops)):
        if op := op_def_registry.get(name):
            attributes = (
                a.name + (f"={_default(a.default_value)}" if a.HasField("default_value") else "") for a in op.attr
            )
            columns = (map(_argument, op.input_arg), attributes, map(_argument, op.output_arg))
            mark = "!" if op.is_stateful else ""
            print(name + mark, *(" ".join(column) for column in columns), sep=" | ")


if __name__ == "__main__":
    main()
