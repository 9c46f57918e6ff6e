"""Random programs give NumPy's answers in every mode, and every op keeps its kind's law."""

import random
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings, strategies as st

import arrowtensor as at
from arrowtensor.frontend import dispatch
from tests.programs import MOVES, generate
from tests.programs.laws import check_laws

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
seeds = st.integers(0, 1 << 32)
few = settings(max_examples=settings.default.max_examples // 8)


def check_every_mode(program, rng):
    tensors = [at.asarray(x) for x in program.inputs]
    program.check(program.run(at, tensors))
    with at.options(block_bytes=rng.choice([8, 48, 200]), threads=rng.choice([1, 3])):
        with mock.patch.object(dispatch, "LARGE", 2):
            program.check(program.run(at, tensors))
        results = program.run(at, [x.lazy() for x in tensors])
        assert at.explain(*results)
        for optimize in (True, False):
            with at.options(optimize=optimize):
                program.check(at.collect(*results))
        for _ in range(2):  # the first of these writes a tape, and the second plays it
            program.check(at.collect(*results))
    check_laws([x._node for x in results], rng)


@pytest.mark.parametrize("last", sorted(MOVES))
@few
@given(seeds)
def test_each_move_in_every_mode(last, seed):
    rng = random.Random(f"{last} {seed}")
    check_every_mode(generate(rng, last), rng)


def scan_inputs(program, path, rng):
    """The program's inputs as columns of a Parquet file with small row groups."""
    columns = {f"c{i}": at.asarray(x).to_arrow() for i, x in enumerate(program.inputs)}
    pq.write_table(pa.table(columns), path, row_group_size=rng.choice([2, 5, 100]))
    table = at.scan_parquet(path)
    return [table[name] for name in columns]


@settings(max_examples=settings.default.max_examples * 3)
@given(seeds)
def test_programs_on_files(tmp_path_factory, seed):
    rng = random.Random(seed)
    program = generate(rng)
    results = program.run(
        at, scan_inputs(program, tmp_path_factory.getbasetemp() / "x.parquet", rng)
    )
    with at.options(block_bytes=rng.choice([8, 48, 1 << 19]), optimize=rng.random() < 0.8):
        assert at.explain(*results)
        program.check(at.collect(*results))
