"""The limits in an Annotated hint, as pydantic and annotated-types write them."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from typing import Any

LIMITS = {
    "ge": ("at least {}", operator.ge),
    "gt": ("over {}", operator.gt),
    "le": ("at most {}", operator.le),
    "lt": ("under {}", operator.lt),
    "multiple_of": ("a multiple of {}", lambda value, step: Fraction(str(value)) % Fraction(str(step)) == 0),
    "min_length": ("of length {} or more", lambda value, length: len(value) >= length),
    "max_length": ("of length {} or less", lambda value, length: len(value) <= length),
    "pattern": ("a match for {}", lambda value, pattern: re.search(pattern, value) is not None),
}


def limits_of(metadata: Iterable[Any]) -> Iterator[tuple[str, Callable[[Any], bool]]]:
    """Each limit in words, with its test."""
    for note in metadata:
        # A pydantic Field holds its limits in a list.
        inner = getattr(note, "metadata", None)
        yield from limits_of(inner if isinstance(inner, list) else ())
        for name, (words, test) in LIMITS.items():
            if (bound := getattr(note, name, None)) is not None and not callable(bound):
                yield words.format(bound), lambda value, test=test, bound=bound: test(value, bound)
