"""Random programs give NumPy's answers on a cluster, in blocks of a few rows."""

import random

import pytest

import arrowtensor as at
from tests.integration.clusters import local_client
from tests.programs import MOVES, generate
from tests.test_random_programs import scan_inputs

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


@pytest.fixture(scope="module")
def client():
    with local_client() as client:
        yield client


@pytest.mark.parametrize("last", sorted(MOVES))
def test_each_move_on_a_cluster(client, tmp_path, last):
    rng = random.Random(last)
    programs = (generate(rng, last) for _ in range(100))
    program = next(each for each in programs if len(each.inputs[0]) > 2)
    origin = rng.choice(["file", "file", "memory", "cache"])
    if origin == "memory":
        inputs = [at.asarray(x).lazy() for x in program.inputs]
    else:
        inputs = scan_inputs(program, tmp_path / "x.parquet", rng)
    with at.options(executor=client, block_bytes=rng.choice([8, 48]), optimize=rng.random() < 0.8):
        if origin == "cache":
            inputs = at.Table({str(i): x for i, x in enumerate(inputs)}).cache()
            inputs = [inputs[name] for name in inputs]
        program.check(at.collect(*program.run(at, inputs)))
