"""The ops of the vector dialect."""

from tests.kernels.op_cases import values as v
from tests.kernels.op_cases.values import X, Y, counting, f32, i8, i32, i64, mixed
from tests.kernels.op_cases.vector.wrapping import each, row

FLOAT_KINDS = ["add", "mul", "minnumf", "maxnumf", "minimumf", "maximumf"]
INTEGER_KINDS = ["add", "mul", "minui", "minsi", "maxui", "maxsi", "and", "or", "xor"]


def maps(loops: str, *operands: str, kind: str = "add") -> str:
    """Writes the attributes of a contraction, in which a loop is a letter."""
    listed = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(operand)})>" for operand in operands)
    iterators = ", ".join('"parallel"' if loop in operands[2] else '"reduction"' for loop in loops)
    return f"{{indexing_maps = [{listed}], iterator_types = [{iterators}], kind = #vector.kind<{kind}>}}"


SHAPES = [
    row(
        "vector.broadcast vector.shape_cast vector.transpose vector.step vector.from_elements vector.to_elements",
        """%r0 = vector.broadcast %s : f32 to vector<2x2xf32>
        %column = vector.shape_cast %x : vector<2x3xf32> to vector<2x1x3xf32>
        %r1 = vector.broadcast %column : vector<2x1x3xf32> to vector<2x2x4x3xf32>
        %r2 = vector.transpose %r1, [3, 0, 2, 1] : vector<2x2x4x3xf32> to vector<3x2x4x2xf32>
        %r3 = vector.step : vector<5xindex>
        %p:6 = vector.to_elements %x : vector<2x3xf32>
        %r4 = vector.from_elements %p#5, %s, %p#1, %p#3 : vector<2x2xf32>
        %r5 = vector.broadcast %s : f32 to vector<f32>""",
        x=X,
        s=f32(9),
    ),
    row(
        "vector.extract vector.insert vector.extract_strided_slice vector.insert_strided_slice",
        """%r0 = vector.extract %x[1] : vector<3x4xf32> from vector<2x3x4xf32> // is vector<3x4xf32>
        %r1 = vector.extract %x[1, 2, %n] : f32 from vector<2x3x4xf32> // is f32
        %r2 = vector.insert %r1, %x[0, 1, %n] : f32 into vector<2x3x4xf32>
        %line = vector.extract %x[0, 2] : vector<4xf32> from vector<2x3x4xf32>
        %r3 = vector.insert %line, %x[1, 0] : vector<4xf32> into vector<2x3x4xf32>
        %r4 = vector.extract_strided_slice %x {offsets = [1, 1], sizes = [1, 2], strides = [1, 1]} : vector<2x3x4xf32> to vector<1x2x4xf32>
        %r5 = vector.insert_strided_slice %y, %x {offsets = [1, 0, 1], strides = [1, 1]} : vector<2x3xf32> into vector<2x3x4xf32>""",
        x=counting(2, 3, 4),
        y=X,
        n=i64(3),
    ),
    row(
        "vector.shuffle vector.interleave vector.deinterleave vector.bitcast",
        """%r0 = vector.shuffle %x, %y [3, 0, 0] : vector<2x3xf32>, vector<2x3xf32> // is vector<3x3xf32>
        %r1 = vector.interleave %x, %y : vector<2x3xf32> -> vector<2x6xf32>
        %even, %odd = vector.deinterleave %n : vector<6xi32> -> vector<3xi32>
        %r2 = arith.subi %even, %odd : vector<3xi32>
        %r3 = vector.bitcast %n : vector<6xi32> to vector<24xi8>
        %r4 = vector.bitcast %n : vector<6xi32> to vector<3xi64>
        %r5 = vector.bitcast %x : vector<2x3xf32> to vector<2x6xi16>
        %nibbles = vector.bitcast %w : vector<2xi8> to vector<4xi4>
        %r6 = arith.extsi %nibbles : vector<4xi4> to vector<4xi32>
        %flags = vector.bitcast %w : vector<2xi8> to vector<16xi1>
        %r7 = arith.extui %flags : vector<16xi1> to vector<16xi8>
        %r8 = vector.bitcast %flags : vector<16xi1> to vector<1xi16>""",
        x=X,
        y=Y,
        n=v.LARGE_INTS,
        w=i8([-108, 59]),
    ),
    row(
        "vector.create_mask vector.constant_mask vector.print",
        """%m0 = vector.create_mask %n, %c2 : vector<2x3xi1>
        %r0 = arith.select %m0, %x, %y : vector<2x3xi1>, vector<2x3xf32>
        %m1 = vector.create_mask %c9, %below : vector<2x3xi1>
        %r1 = arith.select %m1, %x, %y : vector<2x3xi1>, vector<2x3xf32>
        %m2 = vector.constant_mask [2, 1] : vector<2x3xi1>
        %r2 = arith.select %m2, %x, %y : vector<2x3xi1>, vector<2x3xf32>
        vector.print punctuation <no_punctuation>""",
        x=X,
        y=Y,
        n=i64(1),
        below=i64(-2),
    ),
    row(
        "vector.splat vector.extractelement vector.insertelement",
        """%r0 = vector.splat %s : vector<2x2xf32> // as vector.broadcast %s : f32 to vector<2x2xf32>
        %element = vector.extractelement %x[%n : index] : vector<6xf32> // as vector.extract %x[%n] : f32 from vector<6xf32>
        %r1 = vector.insertelement %element, %x[%c1 : index] : vector<6xf32> // as vector.insert %element, %x[1] : f32 into vector<6xf32>""",
        x=counting(6),
        s=f32(9),
        n=i64(4),
    ),
]

MATMUL = maps("ijk", "ik", "kj", "ij")
ARITHMETIC = [
    row(
        "vector.reduction",
        each(
            """%r_@ = vector.reduction <@>, %x : vector<6xf32> into f32
            %r_special_@ = vector.reduction <@>, %special, %s : vector<6xf32> into f32""",
            FLOAT_KINDS,
        ),
        x=Y.ravel(),
        special=v.OTHER_SPECIAL,
        s=f32(5),
    ),
    row(
        "vector.reduction vector.mask",
        "%m = vector.create_mask %n : vector<6xi1>\n%flags = arith.trunci %x : vector<6xi32> to vector<6xi1>\n"
        + each(
            """%r_@ = vector.mask %m { vector.reduction <@>, %x, %s : vector<6xi32> into i32 } : vector<6xi1> -> i32
            %r_flags_@ = vector.reduction <@>, %flags : vector<6xi1> into i1""",
            INTEGER_KINDS,
        ),
        x=i32([-9, 15, 7, 39, -100, 101]),
        s=i32(23),
        n=i64(4),
    ),
    row(
        "vector.multi_reduction",
        """%r0 = vector.multi_reduction <add>, %x, %y [0, 2] : vector<2x3x4xf32> to vector<3xf32>
        %r1 = vector.multi_reduction <maximumf>, %x, %s [0, 1, 2] : vector<2x3x4xf32> to f32
        %m = vector.create_mask %c2, %n, %c3 : vector<2x3x4xi1>
        %r2 = vector.mask %m { vector.multi_reduction <mul>, %x, %y [0, 2] : vector<2x3x4xf32> to vector<3xf32> } : vector<2x3x4xi1> -> vector<3xf32>""",
        x=mixed(2, 3, 4) + f32(0.25),
        y=v.ROW,
        s=f32(-7),
        n=i64(2),
    ),
    row(
        "vector.scan",
        """%s0:2 = vector.scan <add>, %x, %y {inclusive = true, reduction_dim = 1} : vector<2x5xi32>, vector<2xi32>
        %s1:2 = vector.scan <maxui>, %x, %y {inclusive = false, reduction_dim = 1} : vector<2x5xi32>, vector<2xi32>
        %r0 = vector.shuffle %s0#0, %s1#0 [0, 1, 2, 3] : vector<2x5xi32>, vector<2x5xi32> // is vector<4x5xi32>
        %r1 = vector.interleave %s0#1, %s1#1 : vector<2xi32> -> vector<4xi32>""",
        x=i32([[1, 7, 3, 9, 12], [4, -2, 8, 0, -1]]),
        y=i32([5, 2]),
    ),
    row(
        "vector.outerproduct vector.fma",
        """%r0 = vector.outerproduct %x, %y : vector<2xf32>, vector<3xf32> // is vector<2x3xf32>
        %r1 = vector.outerproduct %x, %y, %z {kind = #vector.kind<maxnumf>} : vector<2xf32>, vector<3xf32> // is vector<2x3xf32>
        %r2 = vector.outerproduct %y, %s, %y : vector<3xf32>, f32 // is vector<3xf32>
        %m = vector.constant_mask [1, 2] : vector<2x3xi1>
        %r3 = vector.mask %m { vector.outerproduct %x, %y, %z : vector<2xf32>, vector<3xf32> } : vector<2x3xi1> -> vector<2x3xf32>
        %r4 = vector.fma %r0, %z, %r1 : vector<2x3xf32>""",
        x=f32([1.5, -2]),
        y=v.ROW,
        z=X,
        s=f32(3),
    ),
    row(
        "vector.contract",
        f"""%r0 = vector.contract {MATMUL} %x, %y, %z : vector<2x4xf32>, vector<4x3xf32> into vector<2x3xf32>
        %zt = vector.transpose %z, [1, 0] : vector<2x3xf32> to vector<3x2xf32>
        %r1 = vector.contract {maps("kij", "ik", "kj", "ji")} %x, %y, %zt : vector<2x4xf32>, vector<4x3xf32> into vector<3x2xf32>
        %r2 = vector.contract {maps("ij", "ij", "ji", "")} %z, %zt, %s : vector<2x3xf32>, vector<3x2xf32> into f32
        %r3 = vector.contract {maps("bik", "bik", "bk", "bi")} %w, %x, %z : vector<2x3x4xf32>, vector<2x4xf32> into vector<2x3xf32>
        %r4 = vector.contract {maps("ijk", "ik", "kj", "ij", kind="maxnumf")} %x, %y, %z : vector<2x4xf32>, vector<4x3xf32> into vector<2x3xf32>
        %m = vector.create_mask %c2, %c2, %n : vector<2x3x4xi1>
        %r5 = vector.mask %m {{ vector.contract {MATMUL} %x, %y, %z : vector<2x4xf32>, vector<4x3xf32> into vector<2x3xf32> }} : vector<2x3x4xi1> -> vector<2x3xf32>""",
        x=mixed(2, 4),
        y=mixed(4, 3),
        z=X,
        w=mixed(2, 3, 4),
        s=f32(1),
        n=i64(3),
    ),
    row(
        "vector.contract",
        f"""%r0 = vector.contract {MATMUL} %x, %x, %y : vector<2x2xi8>, vector<2x2xi8> into vector<2x2xi32>
        %r1 = vector.contract {MATMUL} %x, %x, %x : vector<2x2xi8>, vector<2x2xi8> into vector<2x2xi8>
        %r2 = vector.contract {maps("ijk", "ik", "kj", "ij", kind="minui")} %x, %x, %y : vector<2x2xi8>, vector<2x2xi8> into vector<2x2xi32>
        %half = arith.truncf %z : vector<2x2xf32> to vector<2x2xf16>
        %r3 = vector.contract {MATMUL} %half, %half, %z : vector<2x2xf16>, vector<2x2xf16> into vector<2x2xf32>""",
        x=i8([[-128, 100], [127, -3]]),
        y=i32([[-1, 70000], [3, -4]]),
        z=f32([[1001, -3], [0.5, 2047]]),
    ),
]

SWAPPED = "permutation_map = affine_map<(i, j) -> (j, i)>"
ON_TENSORS = [
    row(
        "vector.transfer_read",
        f"""%r0 = vector.transfer_read %x_t[%n, %c3], %s : tensor<4x5xf32>, vector<3x4xf32>
        %r1 = vector.transfer_read %x_t[%c1, %n], %s {{in_bounds = [true, true], {SWAPPED}}} : tensor<4x5xf32>, vector<3x2xf32>
        %r2 = vector.transfer_read %x_t[%n, %c1], %s {{in_bounds = [false, true], permutation_map = affine_map<(i, j) -> (i, 0)>}} : tensor<4x5xf32>, vector<3x2xf32>
        %m = vector.create_mask %c1, %n : vector<2x3xi1>
        %r3 = vector.transfer_read %x_t[%c3, %c3], %s, %m {{in_bounds = [true, true], {SWAPPED}}} : tensor<4x5xf32>, vector<3x2xf32>
        %r4 = vector.mask %m {{ vector.transfer_read %x_t[%c0, %c4], %s : tensor<4x5xf32>, vector<2x3xf32> }} : vector<2x3xi1> -> vector<2x3xf32>
        %r5 = vector.transfer_read %x_t[%n, %n], %s : tensor<4x5xf32>, vector<f32>
        %r6 = vector.transfer_read %x_t[%c1, %c9], %s : tensor<4x5xf32>, vector<2xf32>""",
        x=counting(4, 5),
        s=f32(-1),
        n=i64(2),
    ),
    row(
        "vector.transfer_write",
        f"""%r0 = vector.transfer_write %y, %x_t[%c3, %n] : vector<2x3xf32>, tensor<4x5xf32>
        %r1 = vector.transfer_write %y, %x_t[%c1, %n] {{in_bounds = [true, true], {SWAPPED}}} : vector<2x3xf32>, tensor<4x5xf32>
        %m = vector.create_mask %n, %c1 : vector<3x2xi1>
        %r2 = vector.mask %m {{ vector.transfer_write %y, %x_t[%n, %c4] {{in_bounds = [true, true], {SWAPPED}}} : vector<2x3xf32>, tensor<4x5xf32> }} : vector<3x2xi1> -> tensor<4x5xf32>
        %r3 = vector.transfer_write %z, %w_t[%c0, %c1, %c0] {{permutation_map = affine_map<(i, j, k) -> (k, i, j)>}} : vector<2x3x1xf32>, tensor<3x2x2xf32>""",
        x=counting(4, 5),
        y=X,
        z=X[..., None],
        w=counting(3, 2, 2),
        n=i64(2),
    ),
    row(
        "vector.gather vector.scatter",
        """%m = vector.constant_mask [3] : vector<4xi1>
        %r0 = vector.gather %x_t[%c0, %n] [%at], %m, %y : tensor<4x5xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        %zeros = arith.constant dense<0.0> : vector<4xf32>
        %all = vector.constant_mask [4] : vector<4xi1>
        %r1 = vector.mask %m { vector.gather %x_t[%c1, %c0] [%at], %all, %zeros : tensor<4x5xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32> } : vector<4xi1> -> vector<4xf32>
        %r2 = vector.scatter %x_t[%c1, %n] [%at], %m, %y : tensor<4x5xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> -> tensor<4x5xf32>""",
        x=counting(4, 5),
        y=-counting(4),
        at=i32([11, -1, 2, 1 << 30]),
        n=i64(1),
    ),
]

ON_MEMREFS = [
    row(
        "vector.load vector.store vector.maskedload vector.maskedstore vector.expandload vector.compressstore",
        """%r0 = vector.load %x_m[%n, %c1] {alignment = 4} : memref<4x5xf32>, vector<4xf32>
        vector.store %y, %x_m[%c0, %n] {nontemporal = true} : memref<4x5xf32>, vector<4xf32>
        %m = arith.cmpf olt, %y, %r0 : vector<4xf32>
        %r1 = vector.maskedload %x_m[%c3, %c2], %m, %y : memref<4x5xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        vector.maskedstore %x_m[%c3, %c2], %m, %y : memref<4x5xf32>, vector<4xi1>, vector<4xf32>
        %r2 = vector.expandload %x_m[%c2, %c3], %m, %y : memref<4x5xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        vector.compressstore %x_m[%c2, %n], %m, %y : memref<4x5xf32>, vector<4xi1>, vector<4xf32>""",
        x=counting(4, 5),
        y=f32([-1, 50, -3, 60]),
        n=i64(1),
    ),
    row(
        "vector.type_cast vector.transfer_read vector.transfer_write vector.gather vector.scatter",
        """%whole = vector.type_cast %x_m : memref<3x4xf32> to memref<vector<3x4xf32>>
        %lines = vector.type_cast %whole : memref<vector<3x4xf32>> to memref<3xvector<4xf32>>
        %r0 = vector.load %lines[%n] : memref<3xvector<4xf32>>, vector<4xf32>
        vector.store %y, %lines[%c0] : memref<3xvector<4xf32>>, vector<4xf32>
        %r1 = memref.load %whole[] : memref<vector<3x4xf32>> // is vector<3x4xf32>
        %part = memref.subview %x_m[1, %n] [2, %n] [1, 1] : memref<3x4xf32> to memref<2x?xf32, strided<[4, 1], offset: ?>>
        %r2 = vector.transfer_read %part[%c0, %c1], %s : memref<2x?xf32, strided<[4, 1], offset: ?>>, vector<3x2xf32>
        vector.transfer_write %y, %part[%c0, %c0] : vector<4xf32>, memref<2x?xf32, strided<[4, 1], offset: ?>>
        %m = vector.constant_mask [3] : vector<4xi1>
        %r3 = vector.gather %x_m[%c1, %c0] [%at], %m, %y : memref<3x4xf32>, vector<4xi8>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        vector.scatter %x_m[%c1, %c0] [%at], %m, %y : memref<3x4xf32>, vector<4xi8>, vector<4xi1>, vector<4xf32>""",
        x=counting(3, 4),
        y=-counting(4),
        at=i8([5, -3, 0, 100]),
        s=f32(0.5),
        n=i64(2),
    ),
]

ROWS = [*SHAPES, *ARITHMETIC, *ON_TENSORS, *ON_MEMREFS]
