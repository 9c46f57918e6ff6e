"""An immutable sequence whose changed copies share almost all their memory with it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

_BITS = 5
_WIDTH = 1 << _BITS
_EMPTY = (None,) * _WIDTH


class SharedSequence:
    """A tree of tuples, 32 wide. A change copies one path: four tuples for a million items.

    The items after the last full leaf are kept apart, so most pushes and pops copy only those.
    Items never set are None, and so is a branch that holds only those.
    """

    __slots__ = ("_root", "_shift", "_tail", "length")

    def __init__(
        self, length: int = 0, shift: int = 0, root: Any = None, tail: tuple[Any, ...] = ()
    ) -> None:
        self.length, self._root, self._tail = length, root, tail
        self._shift = shift  # the bits of an index that choose among the levels below the root

    @classmethod
    def of(cls, items: Iterable[Any]) -> SharedSequence:
        """The sequence of `items`."""
        given = tuple(items)
        level: Any = given[: len(given) // _WIDTH * _WIDTH]
        tail, shift = given[len(level) :], -_BITS
        while shift < 0 or len(level) > 1:
            starts = range(0, len(level), _WIDTH)
            level = [(*level[start : start + _WIDTH], *_EMPTY)[:_WIDTH] for start in starts]
            shift += _BITS
        return cls(len(given), shift, level[0] if level else None, tail)

    def _leaf(self, index: int) -> tuple[Any, ...]:
        if index >> _BITS == self.length >> _BITS:
            return self._tail
        node = self._root
        for shift in range(self._shift, 0, -_BITS):
            node = (node or _EMPTY)[(index >> shift) % _WIDTH]
        return node or _EMPTY

    def get(self, index: int) -> Any:
        """The item at an index that is in range."""
        return self._leaf(index)[index % _WIDTH]

    def set(self, index: int, item: Any) -> SharedSequence:
        """A copy with `item` at an index that is in range."""
        leaf = _replaced(self._leaf(index), index % _WIDTH, item)
        if len(leaf) < _WIDTH:
            return SharedSequence(self.length, self._shift, self._root, leaf)
        root = _with_leaf(self._root, self._shift, index, leaf)
        return SharedSequence(self.length, self._shift, root, self._tail)

    def push(self, item: Any) -> SharedSequence:
        """A copy with `item` at the end."""
        if len(self._tail) < _WIDTH - 1:
            return SharedSequence(self.length + 1, self._shift, self._root, (*self._tail, item))
        return self.resize(self.length + 1).set(self.length, item)

    def pop(self) -> tuple[SharedSequence, Any]:
        """A copy without the last item, and that item. There must be one."""
        tail, length = self._tail, self.length - 1
        if tail:
            return SharedSequence(length, self._shift, self._root, tail[:-1]), tail[-1]
        return self.resize(length), self.get(length)

    def resize(self, length: int) -> SharedSequence:
        """A copy that is cut, or extended with None."""
        root, shift, tail = self._root, self._shift, self._tail
        if length >> _BITS < self.length >> _BITS:
            root, tail = _cut(root, shift, length), self._leaf(length)
        elif length >> _BITS > self.length >> _BITS:
            while length > _WIDTH << shift:
                root, shift = (root, *_EMPTY[1:]), shift + _BITS
            root, tail = _with_leaf(root, shift, self.length, (tail + _EMPTY)[:_WIDTH]), ()
        return SharedSequence(length, shift, root, (tail + _EMPTY)[: length % _WIDTH])

    def items(self) -> Iterator[Any]:
        """The items in order."""
        return itertools.chain.from_iterable(map(self._leaf, range(0, self.length, _WIDTH)))

    def set_items(self) -> Iterator[Any]:
        """The items that are not None, in time that does not depend on how many are."""
        level = [self._root]
        for _ in range(self._shift, -1, -_BITS):
            level = [child for node in level if node for child in node]
        return (item for item in (*level, *self._tail) if item is not None)


def _replaced(node: tuple[Any, ...], place: int, child: Any) -> tuple[Any, ...]:
    return (*node[:place], child, *node[place + 1 :])


def _with_leaf(node: Any, shift: int, index: int, leaf: tuple[Any, ...]) -> tuple[Any, ...]:
    if not shift:
        return leaf
    node, place = node or _EMPTY, (index >> shift) % _WIDTH
    return _replaced(node, place, _with_leaf(node[place], shift - _BITS, index, leaf))


def _cut(node: Any, shift: int, index: int) -> Any:
    """`node` without the leaf that holds `index`, and all later ones."""
    if node is None or not shift:
        return None
    place = (index >> shift) % _WIDTH
    return (*node[:place], _cut(node[place], shift - _BITS, index), *_EMPTY[place + 1 :])
