"""The planner's loop: simplify, run the passes that are ready, put in their results, repeat."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import Protocol

from ..graph.node import Node, read, walk
from ..graph.unrolled import Unrolled
from ..memory.options import Options
from .checkpoints import shortened
from .direct import direct_results, is_too_large_to_hold, needs_no_pass
from .limits import check_steps
from .passes import Pass, Readiness, can_unroll
from .rewrites import RULES, Fence, fence_for


class Engine(Protocol):
    """What computes for the planner: the runtime, or `explain`, which only takes notes."""

    options: Options

    def evaluate(self, node: Node) -> Node:
        """The constant for a small Source, or for a node whose inputs are all constants."""

    def run(self, plan: Pass) -> dict[Node, Node]:
        """The constant for each Fold and each Gather's result."""


def resolve(roots: list[Node], engine: Engine, *, may_spill: bool = False) -> list[Node]:
    """Compute `roots`. Each gives a constant or, if it `may_spill`, a cluster's cache."""
    return _resolve(_shortened(roots, engine), engine, may_spill)


def _shortened(roots: list[Node], engine: Engine) -> list[Node]:
    return shortened(roots, lambda checkpoints: _resolve(checkpoints, engine, may_spill=True))


def _resolve(roots: list[Node], engine: Engine, may_spill: bool) -> list[Node]:
    results: dict[Node, Node] = {}
    while True:
        roots = simplify(roots, results, engine)
        pending = [root for root in dict.fromkeys(roots) if not root.is_constant]
        if not pending:
            return roots
        if not may_spill and (direct := direct_results(pending, engine.options)):
            results = {root: engine.evaluate(root) for root in direct}
            continue
        ready = Readiness(roots, engine.options)
        for root in roots:
            is_cached = may_spill and not root.inputs and root.source.is_cached
            if root in ready.lanes and not is_cached:
                ready.gather(root, None, may_spill=may_spill)
        results = _run_ready(roots, ready, engine)
        if not results:
            return roots


def resolve_until_streaming(root: Node, engine: Engine) -> Pass | Node:
    """Compute what `root` needs whole. Gives the pass that then yields it, or its constant."""
    (root,) = _shortened([root], engine)
    results: dict[Node, Node] = {}
    while True:
        (root,) = simplify([root], results, engine)
        if root.is_constant:
            return root
        ready = Readiness([root], engine.options)
        if root in ready.lanes:
            ready.gather(root, None)
            return ready.passes()[0]
        results = _run_ready([root], ready, engine)


def _run_ready(roots: list[Node], ready: Readiness, engine: Engine) -> dict[Node, Node]:
    passes = ready.passes()
    if passes:
        check_steps(walk(roots), engine.options)
    return {node: value for each in passes for node, value in engine.run(each).items()}


def simplify(roots: Sequence[Node], results: dict[Node, Node], engine: Engine) -> list[Node]:
    """Put in `results`, rewrite, and compute whatever needs no pass."""
    order = walk(roots, lambda node: () if node in results else node.inputs)
    uses = Counter([*roots, *(x for node in order if node not in results for x in node.inputs)])
    simplifier = _Simplifier(engine, fence_for(roots, order))
    new: dict[Node, Node] = {}
    for node in order:
        if node in results:
            new[node] = results.pop(node)
            continue
        new[node] = simplifier.settle(node.with_inputs([new[each] for each in node.inputs]))
        for each in node.inputs:
            uses[each] -= 1
            if not uses[each]:
                del new[each]  # frees a computed value as soon as nothing needs it
    return [new[root] for root in roots]


class _Simplifier:
    """Drives the rewrites to a fixed point, without recursion."""

    def __init__(self, engine: Engine, fence: Fence) -> None:
        self._engine, self._fence = engine, fence
        self._rules = RULES if engine.options.optimize else ()
        self._settled: dict[Hashable, Node] = {}  # by key, so equal nodes of two scopes merge

    def _is_settled(self, node: Node) -> bool:
        return node.is_constant or self._settled.get(node.key) is node

    def settle(self, top: Node) -> Node:
        """The simplest form of a node whose inputs already have theirs."""
        done: dict[Node, Node] = {}
        rewritten: dict[Node, Node] = {}
        stack = [top]
        while stack:
            node = stack[-1]
            if node in done or self._is_settled(node):
                done.setdefault(stack.pop(), node)
            elif node in rewritten:
                done[node] = done[rewritten[node]]
            elif pending := [each for each in node.inputs if each not in done]:
                stack.extend(pending)
            else:
                fresh = node.with_inputs([done[each] for each in node.inputs])
                if needs_no_pass(fresh, self._engine.options):
                    done[node] = self._evaluate(fresh)
                elif better := self._rewrite(fresh):
                    rewritten[node] = better
                    stack.append(better)
                else:
                    done[node] = self._settled.setdefault(fresh.key, fresh)
        return done[top]

    def _evaluate(self, node: Node) -> Node:
        if can_unroll(node) and is_too_large_to_hold(node, self._engine.options):
            rows = read(Unrolled(node, self._engine.options.block_size))
            return self._settled.setdefault(rows.key, rows)
        check_steps([node], self._engine.options)
        return self._engine.evaluate(node)

    def _rewrite(self, node: Node) -> Node | None:
        return next(filter(None, (rule(node, self._fence) for rule in self._rules)), None)
