"""An immutable sequence whose changed copies share almost all their memory with it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

_BITS = 5
_WIDTH = 1 << _BITS
_EMPTY = (None,) * _WIDTH


class SharedSequence(NamedTuple):
    """A tree of tuples, 32 wide. A change copies one path: four tuples for a million items.

    Items never set are None, and so is a branch that holds only those.
    """

    length: int = 0
    shift: int = 0  # the bits of an index that choose among the levels below the root
    root: Any = None

    @classmethod
    def of(cls, items: Iterable[Any]) -> SharedSequence:
        """The sequence of `items`."""
        level = list(items)
        length, shift = len(level), -_BITS
        while shift < 0 or len(level) > 1:
            starts = range(0, len(level), _WIDTH)
            level = [(*level[start : start + _WIDTH], *_EMPTY)[:_WIDTH] for start in starts]
            shift += _BITS
        return cls(length, shift, level[0] if level else None)

    def get(self, index: int) -> Any:
        """The item at an index that is in range."""
        node = self.root
        for shift in range(self.shift, -1, -_BITS):
            node = (node or _EMPTY)[index >> shift & _WIDTH - 1]
        return node

    def set(self, index: int, item: Any) -> SharedSequence:
        """A copy with `item` at an index that is in range."""
        return SharedSequence(self.length, self.shift, _set(self.root, self.shift, index, item))

    def resize(self, length: int) -> SharedSequence:
        """A copy that is cut, or extended with None."""
        root, shift = self.root, self.shift
        if length < self.length:
            root = _cut(root, shift, length)
        while length > _WIDTH << shift:
            root, shift = (root, *_EMPTY[1:]), shift + _BITS
        return SharedSequence(length, shift, root)

    def items(self) -> Iterator[Any]:
        """The items in order."""
        return itertools.islice(_items(self.root, self.shift), self.length)


def _set(node: Any, shift: int, index: int, item: Any) -> tuple[Any, ...]:
    children = list(node or _EMPTY)
    place = index >> shift & _WIDTH - 1
    children[place] = _set(children[place], shift - _BITS, index, item) if shift else item
    return tuple(children)


def _cut(node: Any, shift: int, length: int) -> Any:
    if node is None:
        return None
    place = length >> shift & _WIDTH - 1
    edge = _cut(node[place], shift - _BITS, length) if shift else None
    return (*node[:place], edge, *_EMPTY[place + 1 :])


def _items(node: Any, shift: int) -> Iterator[Any]:
    if not shift:
        return iter(node or _EMPTY)
    return itertools.chain.from_iterable(_items(child, shift - _BITS) for child in node or _EMPTY)
