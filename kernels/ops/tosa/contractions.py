"""Defines tosa's convolutions, matmuls and Fourier transforms.

Products are summed in the result's type or in f32, which is at least as exact as any `acc_type` that goes with it.
"""

from collections.abc import Sequence

from kernels.algebra.arrays import convert, move_axis, transpose, widen
from kernels.algebra.contraction import batch_matmul, contract
from kernels.algebra.convolution import convolution_input_gradient, convolve
from kernels.algebra.fft import fourier_transform
from kernels.definitions.context import LoweringContext
from kernels.ops.tosa.operands import less_zero_point, lowers_tosa, spatial_window, stored_dtype, zero_point
from kernels.ops.tosa.overflow import checked_add
from kernels.primitives.builders import join_parts, parts, reshape
from kernels.primitives.dtypes import ShapeError, is_float
from kernels.primitives.tensor import Tensor

# `local_bound` only tightens the error that is allowed.
_CONVOLUTION_ATTRIBUTES = "quantization_info input_zp weight_zp acc_type local_bound"


def _factors(
    context: LoweringContext, a: Tensor, b: Tensor, zeros: Sequence[Tensor], names: str = "input_zp weight_zp"
) -> list[Tensor]:
    """Returns the two factors less their zero points, in the result's type."""
    dtype = stored_dtype(context)
    if len(zeros) not in (0, 2):
        raise ShapeError(f"it takes 2 zero points, but has {len(zeros)}")
    if not is_float(a.dtype) == is_float(b.dtype) == is_float(dtype):
        raise ShapeError(f"products of {a} and {b} cannot be summed in {dtype.name}")
    given = zip((a, b), zeros or (None, None), names.split(), strict=True)
    return [less_zero_point(x, zero_point(context, zero, name), dtype) for x, zero, name in given]


def _add_bias(total: Tensor, bias: Tensor, context: LoweringContext) -> Tensor:
    return checked_add(total, convert(bias, total.dtype), context)


@lowers_tosa("tosa.conv2d tosa.conv3d tosa.depthwise_conv2d", reads=_CONVOLUTION_ATTRIBUTES)
def convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *zeros: Tensor,
    context: LoweringContext,
    pad: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
) -> Tensor:
    if min(pad, default=0) < 0:
        raise ShapeError(f"its padding {list(pad)} is negative")
    x, weight = _factors(context, x, weight, zeros)
    if context.mnemonic == "depthwise_conv2d":
        height, width, groups, multiplier = weight.shape
        kernel = reshape(weight, (height, width, 1, groups * multiplier))
    else:
        groups, kernel = 1, move_axis(weight, 0, weight.rank - 1)
    window = spatial_window(x.rank - 2, kernel.shape[:-2], stride, pad, dilation)
    return _add_bias(convolve(x, kernel, window, groups), bias, context)


@lowers_tosa("tosa.transpose_conv2d", reads=f"{_CONVOLUTION_ATTRIBUTES} out_shape")
def transposed_convolution(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    *zeros: Tensor,
    context: LoweringContext,
    out_pad: Sequence[int],
    stride: Sequence[int],
) -> Tensor:
    """Computes the input's gradient for the convolution whose padding is the negative of `out_pad`."""
    x, weight = _factors(context, x, weight, zeros)
    window = spatial_window(2, weight.shape[1:3], stride, [-amount for amount in out_pad])
    sizes = [
        (size - 1) * dim.stride + dim.size - dim.padding.low - dim.padding.high
        for size, dim in zip(x.shape[1:3], window, strict=True)
    ]
    shape = (x.shape[0], *sizes, weight.shape[0])
    return _add_bias(convolution_input_gradient(x, transpose(weight, [1, 2, 0, 3]), shape, window), bias, context)


@lowers_tosa("tosa.fully_connected", reads=_CONVOLUTION_ATTRIBUTES)
def fully_connected(x: Tensor, weight: Tensor, bias: Tensor, *, context: LoweringContext) -> Tensor:
    x, weight = _factors(context, x, weight, ())
    return _add_bias(contract(x, weight, ([1], [1])), bias, context)


@lowers_tosa("tosa.matmul", reads="quantization_info a_zp b_zp")
def matmul(a: Tensor, b: Tensor, *zeros: Tensor, context: LoweringContext) -> Tensor:
    a, b = _factors(context, a, b, zeros, "a_zp b_zp")
    return batch_matmul(a, b)


@lowers_tosa("tosa.fft2d", reads="local_bound")
def fft(real: Tensor, imaginary: Tensor, *, inverse: bool) -> list[Tensor]:
    """Transforms the last two axes. TOSA's inverse is not scaled, so it is the forward one with the parts swapped."""
    first, second = (imaginary, real) if inverse else (real, imaginary)
    spectrum = fourier_transform(join_parts(widen(first), widen(second)), real.shape[1:], "FFT")
    results = [convert(part, real.dtype) for part in parts(spectrum)]
    return results[::-1] if inverse else results


@lowers_tosa("tosa.rfft2d", reads="local_bound")
def real_fft(x: Tensor) -> list[Tensor]:
    return [convert(part, x.dtype) for part in parts(fourier_transform(widen(x), x.shape[1:], "RFFT"))]
