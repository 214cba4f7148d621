include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Pix_Dialect : Dialect { let name = "pix"; }

class Pix_Op<string mnemonic> : Op<Pix_Dialect, mnemonic, [Pure, SameOperandsAndResultType]> {
  let results = (outs F32Tensor:$result);
}

def Pix_InvertOp : Pix_Op<"invert"> {
  let arguments = (ins F32Tensor:$image);
  let assemblyFormat = "$image attr-dict `:` type($result)";
}
def Pix_BrightenOp : Pix_Op<"brighten"> {
  let arguments = (ins F32Tensor:$image, F32Attr:$gain);
  let assemblyFormat = "$image `by` $gain attr-dict `:` type($result)";
}
def Pix_BlendOp : Pix_Op<"blend"> {
  let arguments = (ins F32Tensor:$below, F32Tensor:$above, F32Attr:$opacity);
  let assemblyFormat = "$below `under` $above `at` $opacity attr-dict `:` type($result)";
}
