"""A module that a version accepts comes back from it with its meaning."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import KERNELS

import mosaic_opt
from mosaic_opt import LATEST_VERSION, MosaicError

versions = st.integers(1, LATEST_VERSION)
flags = st.sampled_from(["true", "false"])
CORES = ["tc", "sc_scalar_subcore", "sc_vector_subcore"]
V, W, REF = "vector<8x128xf32>", "vector<8x128xi32>", "memref<8x128xf32>"


def simplified(kernel):
    return str(mosaic_opt.run_pipeline(kernel, "canonicalize,cse"))


def through(kernel, version, **options):
    return mosaic_opt.load(mosaic_opt.serialize(kernel, version, **options))


@st.composite
def versioned_ops(draw):
    """An op's text, and the first version that can hold it."""
    axes = draw(st.lists(st.integers(0, 1), min_size=1, unique=True))
    flag, axis = draw(flags), draw(st.integers(0, 1))
    kind = draw(st.sampled_from(["sum", "maxsi", "minsi", "maxui", "minui"]))
    column = "vector<8x1xi32>"
    since = lambda version, needed: version if needed else 1  # noqa: E731
    choices = [
        (f"%r = tpu.iota <dimensions = {axes}> : {W}", since(6, len(axes) > 1)),
        (f"%r = tpu.dynamic_gather %x[%w] in {axes} : {V}, {W} -> {V}", since(5, len(axes) > 1)),
        (
            f"tpu.store %ref[%i, %i], %x sublanes [true] <add = {flag}> : {REF}, {V},",
            since(11, flag == "true"),
        ),
        (
            f"%r = tpu.matmul %x, %x, %x <transpose_lhs_hint = {flag}> : {V}, {V}, {V} -> {V}",
            since(13, flag == "true"),
        ),
        (
            f"%r = tpu.scan <{kind}>, %w <dimension = {axis}> : {W}, -> {W}",
            max(since(17, axis == 0), since(18, kind.endswith("si"))),
        ),
        (f"%r = tpu.reduce <{kind}>, %w [1] : {W} -> {column}", since(18, kind.endswith("ui"))),
        (f"%r = tpu.reduce_index %x <axis = 1, kind = arg_max> : {V} -> {column}", 1),
        (f"%r = tpu.reinterpret_cast %ref : {REF} -> memref<8xf32>", 1),
        (f"%r = tpu.reinterpret_cast %ref %n : {REF} -> memref<8xf32>", 12),
        (f"%r = tpu.reinterpret_cast %ref<%n> : {REF} -> memref<?xf32>", 15),
        (f"%r = vector.multi_reduction <add>, %x, %f [0, 1] : {V} to f32", 1),
    ]
    return draw(st.sampled_from(choices))


@given(st.lists(versioned_ops(), min_size=1, max_size=4), versions)
def test_a_version_holds_exactly_what_it_can_express(ops, version):
    lines = []
    for number, (op, _) in enumerate(ops):
        lines.append(op.replace("%r ", f"%r{number} "))
        if op.startswith("%r"):  # Keep the result alive.
            lines.append(f'tpu.log "" : [%r{number}] : {re.split(" -> | to | : ", op)[-1]}')
    arguments = f"%x: {V}, %w: {W}, %ref: {REF}, %i: index, %n: i32, %f: f32"
    kernel = mosaic_opt.parse("\n".join([f"func.func @f({arguments}) {{", *lines, "return }"]))
    if version >= max(since for _, since in ops):
        assert simplified(through(kernel, version)) == simplified(kernel)
    else:
        with pytest.raises(MosaicError, match=r"'tpu\.\w+' .* needs version") as refusal:
            through(kernel, version)
        named = int(re.search(r"needs version (\d+)", str(refusal.value))[1])
        assert named > version and named in [since for _, since in ops] + [17]


def destination(kernel, issuer):
    """The core type and constant ids that the kernel's one signal goes to."""
    text = simplified(kernel)
    line = next(line for line in text.splitlines() if "tpu.sem_signal" in line)
    target = re.search(r"core_type <(\w+)>|semaphore_mem, (\w+)>", line)
    ids = dict(re.findall(r"(\w+_id) %c(\d+)_i32", line))
    return target[target.lastindex] if target else issuer, ids


@given(
    st.sampled_from(CORES),
    st.sampled_from(CORES),
    st.dictionaries(st.sampled_from(["device_id", "core_id", "subcore_id"]), st.integers(0, 15)),
    st.lists(versions | st.just(4), min_size=1, max_size=3),
    st.booleans(),
)
def test_a_signal_keeps_its_destination(issuer, target, ids, route, released_only):
    order = [name for name in ("device_id", "core_id", "subcore_id") if name in ids]
    constants = "".join(f"%{name} = arith.constant {ids[name]} : i32\n" for name in order)
    semaphore = "memref<!tpu.semaphore, #tpu.memory_space<semaphore_mem>>"
    text = f"""func.func @f(%sem: {semaphore}, %n: i32)
        attributes {{tpu.core_type = #tpu.core_type<{issuer}>}} {{
      {constants}
      tpu.sem_signal %sem, %n {" ".join(f"{name} %{name}" for name in order)}
        core_type <{target}> : {semaphore}
      return
    }}"""
    to_vector = target == "sc_vector_subcore"
    valid = ("subcore_id" not in ids or to_vector) and (
        target == issuer or ("subcore_id" in ids if to_vector else bool(ids))
    )
    if not valid:
        with pytest.raises(MosaicError, match="sem_signal' op"):
            mosaic_opt.parse(text)
        return
    kernel = mosaic_opt.parse(text)
    for version in route:
        try:
            kernel = through(kernel, version, released_only=released_only)
        except MosaicError as refusal:
            assert re.search("needs version|must name its core", str(refusal))
            assert version != 4 or released_only, "five segments hold every signal"
        assert destination(kernel, issuer) == (target, {k: str(v) for k, v in ids.items()})


@pytest.mark.parametrize("path", KERNELS, ids=lambda path: path.stem)
def test_a_second_trip_through_a_version_changes_nothing(path):
    kernel = mosaic_opt.load(path)
    for version in range(2, LATEST_VERSION + 1):
        once = through(kernel, version)
        assert simplified(through(once, version)) == simplified(once)
