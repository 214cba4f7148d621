"""A `sparse<...>` constant is decoded to the dense array that it stands for."""

import pytest

import explorer


def module_of(literal, type):
    return explorer.parse(
        f"func.func @main() -> {type} {{\n%c = arith.constant {literal} : {type}\nreturn %c : {type}\n}}"
    )


@pytest.mark.parametrize(
    ("literal", "shape", "expected"),
    [
        ("sparse<[[0, 1], [1, 0]], [5, -7]>", "2x2", [[0, 5], [-7, 0]]),
        ("sparse<[[0, 1], [1, 0]], 5>", "2x2", [[0, 5], [5, 0]]),
        ("sparse<1, 4>", "2x2", [[0, 0], [0, 4]]),
        ("sparse<[0, 2], [1, 2]>", "3", [1, 0, 2]),
        ("sparse<[[1], [1]], [1, 2]>", "3", [0, 1, 0]),
        ('sparse<[[0], [2]], "0x0100000002000000">', "3", [1, 0, 2]),
        ("sparse<>", "2", [0, 0]),
    ],
)
def test_values(literal, shape, expected):
    (result,) = explorer.run(module_of(literal, f"tensor<{shape}xi32>"), device="reference").outputs
    assert result.tolist() == expected


@pytest.mark.parametrize("literal", ["sparse<[[3]], [1]>", "sparse<[[0], [1], [2]], [1, 2]>", "sparse<[[-1]], [1]>"])
def test_malformed_constant_is_refused(literal):
    with pytest.raises(Exception, match="sparse constant"):
        explorer.run(module_of(literal, "tensor<3xi32>"), device="reference")
