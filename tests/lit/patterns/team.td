def Team_Dialect : Dialect { let name = "team"; }
class Team_Op<string mnemonic, list<Trait> traits = []> : Op<Team_Dialect, mnemonic, traits> {
  let arguments = (ins AnyTensor:$input);
  let results = (outs AnyTensor:$output);
}
def Team_FlipOp : Team_Op<"flip", [Pure]>;
def Team_BlurOp : Team_Op<"blur", [Pure]>;
def Team_LogOp : Team_Op<"log">;
def Team_CountOp : Team_Op<"count", [Pure, MemoryEffects<[MemWrite]>]>;
def Team_ClearOp : Team_Op<"clear", [Pure]> { let arguments = (ins Arg<AnyType, "", [MemWrite]>:$input); }

def FlipTwice : Pat<(Team_FlipOp (Team_FlipOp $x)), (replaceWithValue $x)>;
