"""Reads the bare varints that TensorFlow writes outside any message, in string tensors and checkpoint indexes."""

_LONGEST = 10  # bytes


def read_varints(data: bytes, offset: int, count: int) -> tuple[list[int], int]:
    """Returns `count` unsigned numbers, and the offset after them."""
    numbers = []
    for _ in range(count):
        number = 0
        for position, byte in enumerate(data[offset : offset + _LONGEST]):
            number |= (byte & 0x7F) << (7 * position)
            if byte < 0x80:
                break
        else:
            raise ValueError("a number is cut off")
        numbers.append(number)
        offset += position + 1
    return numbers, offset
