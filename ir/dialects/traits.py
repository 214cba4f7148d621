"""The traits that an op's definition can have. Code asks an op for one of these, and never for its name.

Each value is the word that stands for the trait in the `.traits` tables. It is MLIR's own where MLIR has the trait.
"""

from enum import StrEnum


class Trait(StrEnum):
    # Effects. An op with none of these may do anything.
    PURE = "Pure"  # Its results follow from its operands and regions, and it does nothing else.
    HAS_EFFECTS = "HasEffects"  # It is not pure, though its signature says so.
    READ_ONLY = "ReadOnly"  # It only reads state or makes a handle, so it can be erased when unused.
    OBSERVABLE = "Observable"  # It shows its operands to the world, as a print does.
    CALLS_PYTHON = "CallsPython"  # It runs code that the module does not hold.
    ASSERTION = "Assertion"  # It may stop the program, and no other effect may be moved across it.
    IDENTIFIED_BY_MESSAGE = "IdentifiedByMessage"  # Its `msg` tells its failure from that of any other op.
    CHECKS_NUMERICS = "ChecksNumerics"  # It fails on a NaN or an infinity.
    CHECKS_OPERANDS = "ChecksOperands"  # Its real kernel fails cleanly on operands for which it is not defined.
    ORDERED = "Ordered"  # A run keeps it in its place among the ops that use memory, though it takes no memref.
    ATOMIC = "Atomic"  # The iterations of a parallel loop may update one element through it.

    # Algebra and folding.
    CONSTANT_LIKE = "ConstantLike"
    HIDDEN_CONSTANT = "HiddenConstant"  # We take it for a constant, but MLIR's `m_Constant` does not.
    COMMUTATIVE = "Commutative"
    INVOLUTION = "Involution"  # Applied twice, it gives its operand back.
    ELEMENTWISE = "Elementwise"  # Each element of its result follows from those of its operands at the same index.
    CAST = "Cast"  # It converts each element to the type of its result.
    COMPARISON = "Comparison"  # Its result has the shape of its operands, with elements of i1.
    SELECT = "Select"  # Its result has the type of its last operand.
    TYPED_BY_ATTRIBUTE = "FirstAttrDerivedResultType"  # Its first attribute is the type of its result.
    HAS_FOLDER = "HasFolder"  # MLIR's greedy driver folds it when its operands are constants.
    PRESERVES_SPLAT = "PreservesSplat"  # It only places the elements of its first operand.
    READS_SIZES = "ReadsSizes"  # Its result follows from the sizes of its operand.
    FOLDS_STATIC_SHAPE = "FoldsStaticShape"  # Its result is a constant if its operands' shapes are static.
    PREPARES_WEIGHT = "PreparesWeight"  # On a constant or a weight, it is a part of that and not a computation.
    SHIFT = "Shift"  # It multiplies or divides its first operand by two to the power of its second.
    ACCUMULATES = "Accumulates"  # It may sum into its last operand, and then rounds each partial sum to that type.
    OPEN_PRECISION = "OpenPrecision"  # It sums in a precision that a compiler may choose.
    IGNORES_OVERFLOW = "IgnoresOverflow"  # Compilers rewrite it as if its indices were unbounded integers.

    # Structure.
    TERMINATOR = "Terminator"
    RETURN_LIKE = "ReturnLike"  # It ends a region, and its operands are what the region gives.
    FUNCTION = "Function"
    CALL = "Call"  # It runs its one callee once, on its own operands.
    SYMBOL_CALL = "SymbolCall"  # Its `callee` may be a mere declaration, of a function outside the module.
    MODULE = "Module"  # It holds a program's functions, or the nodes of its graph.
    SYMBOL_TABLE = "SymbolTable"
    MESH = "Mesh"  # It declares a mesh of devices, which the ops in its module refer to by name.
    GRAPH_REGION = "GraphRegion"  # In its regions, a use may come before its definition.
    LOOP_LIKE = "LoopLike"  # It may decide again and again whether to go on.
    CASE = "Case"  # Its first operand is the index of the branch to run.
    STATELESS = "Stateless"  # It promises that its branches or its body have no effects.
    WRAPPER = "Wrapper"  # Running it is running its body once.

    # Variables and other state.
    GRAPH_INPUT = "GraphInput"  # It stands for a value that the graph's user supplies.
    GLOBAL = "Global"  # It declares a value or a buffer that lasts as long as its module.
    GIVES_ADDRESS = "GivesAddress"  # Its result says where a buffer lies.
    PARALLEL_LOOP = "ParallelLoop"  # Its iterations may run in any order, or at once.
    IMMUTABLE_BY_DEFAULT = "ImmutableByDefault"  # It is a global that only `is_mutable` lets ops write.
    USES_GLOBAL = "UsesGlobal"  # Its symbol names a global.
    VARIABLE_HANDLE = "VariableHandle"
    READS_VARIABLE = "ReadsVariable"  # Its result is the whole value of its operand, a variable.
    FORWARDS_HANDLE = "ForwardsHandle"  # Given a variable's handle, it gives the same handle.
    REF_VARIABLE = "RefVariable"  # Its result is a TF1 ref, through which its users can change the variable.
    WRITES_REF = "WritesRef"  # It changes an operand that is a ref.
    RETURNS_REF = "ReturnsRef"  # It gives back the ref that it assigns to, though a GraphDef's types do not say so.
    MAKES_LIST = "MakesList"  # Its result may be a TensorList or a TensorArray.

    # TensorFlow's executor, whose loops and branches are cycles and dead values in a graph.
    EXECUTOR_GRAPH = "ExecutorGraph"  # Only edges order the ops in it.
    ISLAND = "Island"  # The ops in it wait for its control operands.
    EXECUTOR_ONLY = "ExecutorOnly"  # It is valid only in an executor's graph.
    ENTER = "Enter"
    EXIT = "Exit"
    SWITCH = "Switch"
    MERGE = "Merge"
    NEVER_DEAD = "NeverDead"  # It runs even if what it waits for is on a branch that is not taken.
    LOOP_CONDITION = "LoopCond"
    BACK_EDGE = "BackEdge"  # It passes a value to the next iteration of its loop.
    BACK_EDGE_SOURCE = "BackEdgeSource"  # It gives what the back edge that takes its token passed.
