"""A check sees what a change does to memory."""

import pytest

import explorer

LOOPS = {
    "affine.for": "affine.for %i = 0 to 4 {{\n{}\n}}",
    "affine.parallel": "affine.parallel (%i) = (0) to (4) {{\n{}\n}}",
    "scf.for": "scf.for %i = %c0 to %c4 step %c1 {{\n{}\n}}",
    "scf.parallel": "scf.parallel (%i) = (%c0) to (%c4) step (%c1) {{\n{}\n}}",
    "scf.forall": "scf.forall (%i) in (4) {{\n{}\n}}",
}
FIRST, SECOND = "memref.store %x, %m[%i] : memref<8xi32>", "memref.store %y, %m[%i] : memref<8xi32>"
# The memref is an argument, an allocation that is returned, or a global.
HOMES = {
    "argument": "func.func @main(%m: memref<8xi32>, %x: i32, %y: i32) {{\n{}\nreturn\n}}",
    "allocation": """func.func @main(%x: i32, %y: i32) -> memref<8xi32> {{
        %m = memref.alloc() : memref<8xi32>\n{}\nreturn %m : memref<8xi32>\n}}""",
    "global": """memref.global @g : memref<8xi32> = dense<0>
        func.func @main(%x: i32, %y: i32) {{\n%m = memref.get_global @g : memref<8xi32>\n{}\nreturn\n}}""",
}


def program(loop, *body, home="argument"):
    constants = "\n".join(f"%c{n} = arith.constant {n} : index" for n in (0, 1, 4))
    return HOMES[home].format(constants + "\n" + LOOPS[loop].format("\n".join(body)))


@pytest.mark.parametrize("loop", LOOPS)
@pytest.mark.parametrize(
    "after",
    [[FIRST], [SECOND, FIRST], [FIRST, SECOND.replace("%y", "%x")], [FIRST, SECOND.replace("%i", "%c0")]],
    ids=["dropped", "reordered", "other value", "other index"],
)
def test_wrong_stores_differ(check_pass, loop, after):
    for home in HOMES:
        assert (
            check_pass(program(loop, FIRST, SECOND, home=home), program(loop, *after, home=home)).verdict == "differs"
        )


@pytest.mark.parametrize("loop", LOOPS)
def test_dropping_a_dead_store_is_the_same(check_pass, loop):
    for home in HOMES:
        check = check_pass(program(loop, FIRST, SECOND, home=home), program(loop, SECOND, home=home))
        assert check.verdict == "same", check.reason


@pytest.mark.parametrize("loop", sorted(LOOPS.keys() - {"scf.for"}))
def test_loop_with_a_dependence_may_not_become_parallel(check_pass, loop):
    body = "%v = memref.load %m[%i] : memref<8xi32>\n%j = arith.addi %i, %c1 : index\nmemref.store %v, %m[%j] : memref<8xi32>"
    verdict = "same" if loop.endswith(".for") else "differs"
    assert check_pass(program("scf.for", body), program(loop, body)).verdict == verdict
    assert check_pass(program("scf.for", FIRST), program(loop, FIRST)).verdict == "same"


def test_change_to_the_map_of_a_store_differs(check_pass):
    store = "affine.store %x, %m[%i + {}] : memref<8xi32>"
    assert (
        check_pass(program("affine.for", store.format(1)), program("affine.for", store.format(2))).verdict == "differs"
    )


def test_change_beside_a_loop_on_memory_is_checked(check_pass):
    before = program("affine.for", FIRST.replace("%x", "%s")).replace(
        "affine.for", "%s = arith.addi %x, %y : i32\naffine.for"
    )
    assert check_pass(before, before.replace("addi %x, %y", "addi %y, %x")).verdict == "same"
    assert check_pass(before, before.replace("addi", "subi")).verdict == "differs"


STATE = """ml_program.global private mutable @g(dense<1> : tensor<2xi32>) : tensor<2xi32>
  func.func @main(%x: tensor<2xi32>) -> tensor<2xi32> {
    %old = ml_program.global_load @g : tensor<2xi32>
    ml_program.global_store @g = %x : tensor<2xi32>
    return %old : tensor<2xi32>
  }"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("ml_program.global_store @g = %x : tensor<2xi32>", ""),
        ("dense<1>", "dense<2>"),
        ("ml_program.global_load @g", "arith.constant dense<1>"),
    ],
)
def test_change_to_a_global_differs(check_pass, old, new):
    assert check_pass(STATE, STATE.replace(old, new)).verdict == "differs"


def test_affine_simplification_that_ignores_overflow_never_differs(check_pass):
    before = """func.func @main(%n: index) -> index {
      %a = affine.apply affine_map<(d0) -> (d0 * 4)>(%n)
      %b = affine.apply affine_map<(d0) -> (d0 floordiv 4)>(%a)
      return %b : index
    }"""
    assert check_pass(before, before.replace("return %b", "return %n")).verdict == "edge"


TILED = """func.func @main(%x: tensor<5xi32>, %y: tensor<5xi32>) -> tensor<5xi32> {
  %r = scf.forall (%i) in (3) shared_outs(%out = %y) -> tensor<5xi32> {
    %start = affine.apply affine_map<(d0) -> (d0 * 2)>(%i)
    %size = affine.min affine_map<(d0) -> (5 - d0 * 2, 2)>(%i)
    %tile = tensor.extract_slice %x[%start] [%size] [1] : tensor<5xi32> to tensor<?xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %tile into %out[%start] [%size] [1] : tensor<?xi32> into tensor<5xi32>
    }
  }
  return %r : tensor<5xi32>
}"""


@pytest.mark.parametrize(("count", "verdict"), [(3, "same"), (2, "differs")])
def test_tiling_of_tensors_is_checked(check_pass, count, verdict):
    whole = "func.func @main(%x: tensor<5xi32>, %y: tensor<5xi32>) -> tensor<5xi32> { return %x : tensor<5xi32> }"
    assert check_pass(whole, TILED.replace("in (3)", f"in ({count})")).verdict == verdict


@pytest.mark.parametrize(("start", "is_same"), [("0", True), ("%i", False)])
def test_iterations_may_overlap_only_with_equal_values(check_pass, start, is_same):
    def function(body):
        return f"func.func @main(%x: tensor<3xi32>, %y: tensor<1xi32>) -> tensor<1xi32> {{\n{body}\nreturn %r : tensor<1xi32>\n}}"

    last = f"%r = tensor.extract_slice %x[{start.replace('%i', '2')}] [1] [1] : tensor<3xi32> to tensor<1xi32>"
    racing = f"""%r = scf.forall (%i) in (3) shared_outs(%out = %y) -> tensor<1xi32> {{
      %tile = tensor.extract_slice %x[{start}] [1] [1] : tensor<3xi32> to tensor<1xi32>
      scf.forall.in_parallel {{
        tensor.parallel_insert_slice %tile into %out[0] [1] [1] : tensor<1xi32> into tensor<1xi32>
      }}
    }}"""
    assert (check_pass(function(last), function(racing)).verdict == "same") == is_same


@pytest.mark.parametrize("loop", LOOPS)
def test_canonicalize_keeps_every_effect(loop):
    body = """%zero = arith.constant 0 : i32
      %a = affine.load %m[0] : memref<8xi32>
      affine.store %x, %m[0] : memref<8xi32>
      %b = affine.load %m[0] : memref<8xi32>
      %unused = memref.atomic_rmw addi %y, %m[%c1] : (i32, memref<8xi32>) -> i32
      %p = memref.alloc() : memref<8xi32>
      %q = memref.alloc() : memref<8xi32>
      affine.store %a, %p[0] : memref<8xi32>
      affine.store %b, %q[0] : memref<8xi32>
      %c = affine.load %p[0] : memref<8xi32>
      %sum = arith.addi %c, %zero : i32
      %j = arith.addi %i, %c4 : index
      memref.store %sum, %m[%j] : memref<8xi32>"""
    module = explorer.parse(program(loop, body))
    trace = explorer.rewrite(module, explorer.load_rules("canonicalize"), check=True)
    assert trace.steps and {step.verdict for step in trace.steps} <= {"same", "unchecked"}
    on_memory = [
        [op.name for op in each.walk() if op.dialect in ("memref", "affine")] for each in (module, trace.module)
    ]
    assert on_memory[0] == on_memory[1]
    assert not explorer.parse(trace.module.to_text()).problems


@pytest.mark.parametrize(("offset", "verdict"), [(0, "same"), (1, "same"), (2, "differs"), (8, "same")])
def test_a_copy_may_not_overwrite_a_part_of_its_source(check_pass, offset, verdict):
    source, target = "memref<4xf32, strided<[2]>>", f"memref<4xf32, strided<[2], offset: {offset}>>"

    def copied(copies):
        return f"""func.func @main(%m: memref<16xf32>) {{
          %a = memref.subview %m[0] [4] [2] : memref<16xf32> to {source}
          %b = memref.subview %m[{offset}] [4] [2] : memref<16xf32> to {target}
          %t = memref.alloc() : memref<4xf32>
          {copies}
          return
        }}"""

    staged = f"memref.copy %a, %t : {source} to memref<4xf32>\nmemref.copy %t, %b : memref<4xf32> to {target}"
    assert check_pass(copied(staged), copied(f"memref.copy %a, %b : {source} to {target}")).verdict == verdict


def test_a_load_may_not_cross_a_store_that_it_seldom_meets(check_pass):
    store, load = "memref.store %x, %m[%k] : memref<9000xf32>", "%y = memref.load %m[%j] : memref<9000xf32>"
    text = """func.func @main(%m: memref<9000xf32>, %i: index, %j: index, %x: f32) -> f32 {{
      %k = affine.apply affine_map<(d0) -> (d0 * 5 + 411)>(%i)\n{}\n{}\nreturn %y : f32\n}}"""
    assert check_pass(text.format(store, load), text.format(load, store)).verdict == "differs"


@pytest.mark.parametrize("shape", [(32, 32), (16, 16, 16)])
def test_a_load_may_not_pass_a_store_to_an_index_of_several_axes(check_pass, shape):
    type = f"memref<{'x'.join(map(str, shape))}xf32>"
    indices = [f"%i{axis}" for axis in range(len(shape))]
    header = f"func.func @main(%m: {type}, %x: f32, {', '.join(f'{i}: index' for i in indices)}) -> f32"
    constant = "%c = arith.constant 11 : index\n%d = arith.constant 6 : index"
    store = f"memref.store %x, %m[{', '.join(indices)}] : {type}"
    load = f"%r = memref.load %m[{', '.join(['%c', '%d', '%c'][: len(shape)])}] : {type}"
    before, after = (
        f"{header} {{\n{constant}\n{a}\n{b}\nreturn %r : f32\n}}" for a, b in ((store, load), (load, store))
    )
    assert check_pass(before, after).verdict == "differs"


def test_a_changed_load_of_a_boolean_by_an_input_is_compared(check_pass):
    header = "func.func @main(%a: tensor<8xi1>, %b: tensor<8xi1>, %i: index) -> i1"
    before = "%c = arith.andi %a, %b : tensor<8xi1>\n%x = tensor.extract %c[%i] : tensor<8xi1>"
    after = "%p = tensor.extract %a[%i] : tensor<8xi1>\n%q = tensor.extract %b[%i] : tensor<8xi1>\n%x = arith.andi %p, %q : i1"
    texts = (f"{header} {{\n{body}\nreturn %x : i1\n}}" for body in (before, after))
    assert check_pass(*texts).verdict == "same"


def test_arithmetic_on_constants_that_cannot_overflow_is_constant(check_pass):
    def program(flags):
        return f"""func.func @main(%x: index) -> index {{
          %c3 = arith.constant 3 : index
          %c9 = arith.muli %c3, %c3 {flags} : index
          %r = arith.addi %x, %c9 : index
          return %r : index
        }}"""

    assert check_pass(program(""), program("overflow<nsw>")).reason.count("proved") == 1
