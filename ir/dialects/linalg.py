"""Lists linalg's named ops. Each stands for a `linalg.generic`, whose indexing maps and body follow from its name."""

from collections.abc import Sequence

# Each row names the loops, outermost first, and then those that index each operand. A `_` is a scalar.
CONTRACTIONS = {
    "dot": "k: k k _",
    "matvec": "mk: mk k m",
    "vecmat": "nk: k kn n",
    "matmul": "mnk: mk kn mn",
    "mmt4d": "MNKmnk: MKmk NKnk MNmn",
    "batch_matvec": "bmk: bmk bk bm",
    "batch_vecmat": "bnk: bk bkn bn",
    "batch_matmul": "bmnk: bmk bkn bmn",
    "batch_mmt4d": "bMNKmnk: bMKmk bNKnk bMNmn",
    "batch_reduce_matmul": "bmnk: bmk bkn mn",
    "quantized_matmul": "mnk: mk kn _ _ mn",
    "quantized_batch_matmul": "bmnk: bmk bkn _ _ bmn",
    # MLIR has dropped these, but compilers that are built on an older one print them.
    "matmul_unsigned": "mnk: mk kn mn",
    "matmul_transpose_a": "mnk: km kn mn",
    "matmul_transpose_b": "mnk: mk nk mn",
    "batch_matmul_transpose_a": "bmnk: bkm bkn bmn",
    "batch_matmul_transpose_b": "bmnk: bmk bnk bmn",
}
# The name of each of these spells the layouts of its input and its filter. One that ends in `_q` takes zero points.
_CONVOLUTIONS = """
    conv_1d conv_1d_ncw_fcw conv_1d_nwc_wcf conv_2d conv_2d_nchw_fchw conv_2d_nchw_fchw_q conv_2d_ngchw_fgchw
    conv_2d_ngchw_gfchw conv_2d_ngchw_gfchw_q conv_2d_nhwc_fhwc conv_2d_nhwc_fhwc_q conv_2d_nhwc_hwcf
    conv_2d_nhwc_hwcf_q conv_2d_nhwgc_gfhwc conv_2d_nhwgc_gfhwc_q conv_3d conv_3d_ncdhw_fcdhw conv_3d_ndhwc_dhwcf
    conv_3d_ndhwc_dhwcf_q depthwise_conv_1d_ncw_cw depthwise_conv_1d_nwc_wc depthwise_conv_1d_nwc_wcm
    depthwise_conv_2d_nchw_chw depthwise_conv_2d_nhwc_hwc depthwise_conv_2d_nhwc_hwc_q depthwise_conv_2d_nhwc_hwcm
    depthwise_conv_2d_nhwc_hwcm_q depthwise_conv_3d_ncdhw_cdhw depthwise_conv_3d_ndhwc_dhwc
    depthwise_conv_3d_ndhwc_dhwcm
"""
CONVOLUTIONS = _CONVOLUTIONS.split()
_POOLINGS = """
    pooling_nchw_max pooling_nchw_sum pooling_ncw_max pooling_ncw_sum pooling_ndhwc_max pooling_ndhwc_min
    pooling_ndhwc_sum pooling_nhwc_max pooling_nhwc_max_unsigned pooling_nhwc_min pooling_nhwc_min_unsigned
    pooling_nhwc_sum pooling_nwc_max pooling_nwc_max_unsigned pooling_nwc_min pooling_nwc_min_unsigned pooling_nwc_sum
"""
POOLINGS = _POOLINGS.split()
UNARY = ["abs", "ceil", "erf", "exp", "floor", "log", "negf", "reciprocal", "round", "rsqrt", "sqrt", "square", "tanh"]
BINARY = ["add", "div", "div_unsigned", "max", "min", "mul", "powf", "sub"]
# These index each operand by all the loops, unless it is a scalar.
ELEMENTWISE = [*UNARY, *BINARY, "select", "copy", "fill", "fill_rng_2d", "elemwise_unary", "elemwise_binary"]

_SPATIAL = "dhw"


def op_names(*mnemonics: str) -> list[str]:
    return [f"linalg.{mnemonic}" for mnemonic in mnemonics]


def has_zero_points(mnemonic: str) -> bool:
    return mnemonic.startswith("quantized_") or mnemonic.endswith("_q")


def print_maps(loops: Sequence[str], operands: Sequence[Sequence[str]]) -> str:
    """Returns the text of an `indexing_maps` attribute, given the loops' names and each operand's indices."""
    maps = (f"affine_map<({', '.join(loops)}) -> ({', '.join(indices)})>" for indices in operands)
    return f"[{', '.join(maps)}]"


def projections(loop_count: int, operands: Sequence[Sequence[int]]) -> str:
    """Returns the maps of operands that are each indexed by some of the loops."""
    loops = [f"d{loop}" for loop in range(loop_count)]
    return print_maps(loops, [[f"d{loop}" for loop in operand] for operand in operands])


def contraction_maps(mnemonic: str) -> str:
    loops, _, operands = CONTRACTIONS[mnemonic].partition(":")
    return projections(len(loops), [[loops.index(loop) for loop in each.strip("_")] for each in operands.split()])


def spatial_rank(mnemonic: str) -> int:
    """Returns the number of axes along which the window of a convolution or a pooling slides."""
    image, _, _ = _layouts(mnemonic)
    return sum(axis in _SPATIAL for axis in image)


def window_maps(mnemonic: str, strides: Sequence[int], dilations: Sequence[int]) -> str:
    """Returns the maps of a convolution or a pooling. A loop over the window is named by a capital."""
    image, window, output = _layouts(mnemonic)
    spatial = [axis for axis in image if axis in _SPATIAL]
    sliding = {
        axis: f"{axis} * {stride} + {axis.upper()} * {dilation}"
        for axis, stride, dilation in zip(spatial, strides, dilations, strict=True)
    }
    window_loops = [axis.upper() if axis in _SPATIAL else axis for axis in window]
    loops = list(dict.fromkeys([*output, *window_loops]))
    zero_points = [[], []] if has_zero_points(mnemonic) else list[list[str]]()
    return print_maps(loops, [[sliding.get(axis, axis) for axis in image], window_loops, *zero_points, output])


def _layouts(mnemonic: str) -> tuple[str, str, str]:
    """Returns the layouts of the input, the window and the output, with a letter for each axis."""
    match mnemonic.removesuffix("_q").split("_"):
        case ["pooling", image, *_]:
            return image, "".join(axis for axis in image if axis in _SPATIAL), image
        case ["depthwise", _, _, image, window]:
            return image, window, image + "m" if "m" in window else image
        case ["conv", _, image, window]:
            return image, window, image.replace("c", "f")
    rank = int(mnemonic.removeprefix("conv_").removesuffix("d"))
    return _SPATIAL[-rank:], _SPATIAL[-rank:], _SPATIAL[-rank:]
