from explorer.meanings import Array, meaning, xp


@meaning("pix.invert")
def invert(image: Array) -> Array:
    return 1 - image


@meaning("pix.brighten")
def brighten(image: Array, *, gain: float) -> Array:
    return xp.minimum(image * gain, 1)  # White is as bright as it gets.


@meaning("pix.blend")
def blend(below: Array, above: Array, *, opacity: float) -> Array:
    return below * (1 - opacity) + above * opacity
