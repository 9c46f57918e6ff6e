from hypothesis import given, strategies as st

from arrowtensor.memory.sequence import SharedSequence

LENGTHS = st.sampled_from([0, 1, 31, 32, 33, 63, 64, 1023, 1024, 1025, 1055, 1056, 1057, 2100])
STEPS = st.tuples(st.sampled_from(["push", "pop", "set", "resize"]), LENGTHS, st.integers(0, 30))


@given(LENGTHS, st.lists(STEPS, max_size=15))
def test_every_version_matches_a_list(length, steps):
    versions = [(SharedSequence.of(range(length)), list(range(length)))]
    for step, number, back in steps:
        sequence, model = versions[-1 if back > 9 else back % len(versions)]
        item = -len(versions)
        if step == "push":
            versions.append((sequence.push(item), [*model, item]))
        elif step == "resize":
            versions.append((sequence.resize(number), (model + [None] * number)[:number]))
        elif step == "pop" and model:
            rest, last = sequence.pop()
            assert last == model[-1]
            versions.append((rest, model[:-1]))
        elif model:
            place = number % len(model)
            versions.append(
                (sequence.set(place, item), [*model[:place], item, *model[place + 1 :]])
            )
    for sequence, model in versions:
        assert list(sequence.items()) == model
        assert list(sequence.set_items()) == [item for item in model if item is not None]
        assert [sequence.get(place) for place in range(0, sequence.length, 7)] == model[::7]
