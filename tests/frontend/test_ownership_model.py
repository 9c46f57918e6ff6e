"""Random sequences of views, writes, plans, lists, exports and closes, against plain NumPy.

In the model a view is a NumPy view, and everything that must keep its values is a copy.
"""

import pickle

import numpy as np
import pyarrow as pa
from hypothesis import settings, strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

import arrowtensor as at

PICK = st.integers(0, 50)
VIEWS = st.sampled_from(
    [
        *(lambda x, key=key: x[key] for key in (..., np.s_[1:], np.s_[::-1], np.s_[:, ::2])),
        lambda x: x[:1],
        lambda x: x.T,
    ]
)
KEYS = st.sampled_from([..., np.s_[:1], np.s_[:, -1:], np.s_[::2]])


class Numbers(RuleBasedStateMachine):
    dtype = at.int64

    def __init__(self):
        super().__init__()
        self.tensors = []  # (tensor, model, whether its memory is lent)
        self.frozen = []  # (a way to read something that must not change, its values)
        self.plans, self.lists = [], [(at.TensorList(self.dtype), [])]
        self.count = 0

    def values(self, shape):
        self.count += 100
        return self.count + np.arange(int(np.prod(shape))).reshape(shape)

    def pick(self, number):
        return self.tensors[number % len(self.tensors)]

    def freeze(self, read, model):
        self.frozen.append((read, model.tolist()))

    @initialize(origin=st.sampled_from(["own", "lent", "arrow"]))
    def start(self, origin):
        self.create(origin)

    @rule(origin=st.sampled_from(["own", "lent", "arrow"]))
    def create(self, origin):
        model = self.values((3, 4))
        if origin == "arrow":
            arrow = pa.array(model.ravel().tolist())
            self.freeze(arrow.to_pylist, model.ravel())
            self.tensors.append((at.from_arrow(arrow).reshape(3, 4), model, False))
        else:
            x = at.asarray(model.copy(), copy=True if origin == "own" else None)
            self.tensors.append((x, model, origin == "lent" and self.dtype == at.int64))

    @rule(number=PICK, view=VIEWS)
    def view(self, number, view):
        x, model, is_lent = self.pick(number)
        self.tensors.append((view(x), view(model), is_lent))

    @rule(number=PICK, key=KEYS, by_mask=st.booleans())
    def assign(self, number, key, by_mask):
        x, model, _ = self.pick(number)
        key = np.arange(len(model)) % 2 == 0 if by_mask else key
        values = self.values(model[key].shape)
        x[key], model[key] = at.asarray(values, dtype=self.dtype), values

    @rule(first=PICK, second=PICK, lazily=st.booleans())
    def combine(self, first, second, lazily):
        (x, model, _), (other, other_model, _) = self.pick(first), self.pick(second)
        corner = tuple(slice(min(pair)) for pair in zip(x.shape, other.shape, strict=True))
        value = other.lazy()[corner] if lazily else other[corner]
        if self.dtype == at.int64:
            x[corner] += value
            model[corner] += other_model[corner]
        else:
            x[corner], model[corner] = value, other_model[corner].copy()

    @rule(number=PICK, view=VIEWS)
    def record(self, number, view):
        x, model, is_lent = self.pick(number)
        self.plans.append((view(x.lazy()).copy(), view(model).copy(), is_lent))

    @rule(number=PICK, key=KEYS)
    def assign_lazily(self, number, key):
        if self.plans:
            plan, model, _ = self.plans[number % len(self.plans)]
            plan[key] = model[key] = self.values(()).item()

    @rule(number=PICK)
    def collect(self, number):
        if self.plans:
            plan, model, is_lent = self.plans[number % len(self.plans)]
            self.tensors += [(x, model.copy(), is_lent) for x in at.collect(plan, plan)]

    @rule(number=PICK, which=PICK)
    def push(self, number, which):
        x, model, is_lent = self.pick(number)
        items, models = self.lists[which % len(self.lists)]
        self.lists.append((items.push_back(x), [*models, (model.copy(), is_lent)]))

    @rule(which=PICK)
    def pop(self, which):
        items, models = self.lists[which % len(self.lists)]
        if models:
            self.tensors.append((items.pop_back()[1], models[-1][0].copy(), models[-1][1]))

    @rule(number=PICK, how=st.sampled_from(["arrow", "numpy", "pickle"]))
    def export(self, number, how):
        x, model, is_lent = self.pick(number)
        if how == "pickle":
            buffers = []
            data = pickle.dumps(x, 5, buffer_callback=buffers.append)
            self.tensors.append((pickle.loads(data, buffers=buffers), model.copy(), is_lent))
        elif not is_lent:  # an export of lent memory shows the writes to it
            self.freeze(
                x.to_arrow().to_pylist if how == "arrow" else x.lazy().to_numpy().tolist, model
            )

    @rule(number=PICK)
    def close(self, number):
        if len(self.tensors) > 1:
            self.tensors.pop(number % len(self.tensors))[0].close()

    @invariant()
    def everything_matches(self):
        for x, model, _ in self.tensors + self.plans:
            assert x.tolist() == model.tolist()
        for items, models in self.lists:
            assert [x.tolist() for x in items] == [model.tolist() for model, _ in models]
        for read, values in self.frozen:
            assert read() == values


class Words(Numbers):
    dtype = at.string

    def values(self, shape):
        # Long, so that writes soon fill the pool and its strings are renumbered.
        numbers = super().values(shape)
        return np.array([f"{n:>9000}" for n in numbers.flat], object).reshape(shape)


TestNumbers, TestWords = Numbers.TestCase, Words.TestCase
TestNumbers.settings = settings(max_examples=settings().max_examples // 2, stateful_step_count=25)
TestWords.settings = settings(max_examples=settings().max_examples // 5, stateful_step_count=25)
