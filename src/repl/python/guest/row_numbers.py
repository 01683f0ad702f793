"""Tells the row numbers that are left after a filter or a sort from integer labels, such as years.

Their values cannot, so an index is marked when pandas derives it from another. One that is made in any other way
counts as labels, unless it is a range from 0. A derivation that is missed here costs a field too many, not a label.
"""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

MARK = "_jaz_row_numbers"
#: The methods of an index whose result has only values of that index.
SELECTING = "__getitem__ _getitem_slice _view view copy take delete repeat sort_values unique difference"

#: Whether a method that was called on row numbers gave row numbers. It gets the result, then the method's arguments.
Rule = Callable[..., bool]


def holds_row_numbers(index: Any) -> bool:
    pandas = sys.modules["pandas"]
    if not isinstance(index, pandas.Index) or index.name is not None:
        return False
    if MARK in vars(index):
        return vars(index)[MARK]
    if type(index) is pandas.RangeIndex:
        return index.start == 0 and index.step == 1
    # The first row that is added to an empty frame gets an index of its own.
    return len(index) == 1 and index.dtype.kind == "i" and index.tolist() == [0]


def _selects(*_args: object, **_options: object) -> bool:
    return True


def _combines(_result: object, _index: object, other: Any, *_args: object, **_options: object) -> bool:
    return all(map(holds_row_numbers, other if type(other) is list else [other]))


def _adds_next_row(result: Any, index: Any, *_args: object, **_options: object) -> bool:
    """As `df.loc[len(df)] = row` does."""
    return len(result) == len(index) + 1 and bool(result[-1] == len(index))


def _appends(result: Any, index: Any, other: Any) -> bool:
    return _combines(result, index, other) or _adds_next_row(result, index)


def _finds_all(result: tuple[Any, Any], *_args: object, **_options: object) -> bool:
    return result[1] is None or bool((result[1] >= 0).all())


RULES: dict[str, Rule] = {
    **dict.fromkeys(SELECTING.split(), _selects),
    **dict.fromkeys(("union", "intersection", "join"), _combines),
    "insert": _adds_next_row,
    "append": _appends,
    "reindex": _finds_all,
}


def _marking(method: Callable[..., Any], rule: Rule, index_type: type) -> Callable[..., Any]:
    @wraps(method)
    def with_mark(index: Any, *args: Any, **options: Any) -> Any:
        result = method(index, *args, **options)
        # Some methods give positions as well.
        made = result[0] if type(result) is tuple and result else result
        if isinstance(made, index_type) and made.dtype.kind == "i":
            is_new = all(made is not given for given in (index, *args, *options.values()))
            if is_new:
                vars(made)[MARK] = holds_row_numbers(index) and rule(result, index, *args, **options)
        return result

    return with_mark


def _labelling_keys(initialise: Callable[..., None], axis: str) -> Callable[..., None]:
    """The keys of a dict are labels, though pandas makes a range of 0, 1, 2…"""

    @wraps(initialise)
    def with_mark(table: Any, data: object = None, *args: Any, **options: Any) -> None:
        initialise(table, data, *args, **options)
        if isinstance(data, dict) and data and not args and options.get(axis) is None:
            vars(getattr(table, axis))[MARK] = False

    return with_mark


def track_row_numbers(pandas: Any) -> None:
    for kind in (pandas.Index, pandas.RangeIndex):
        for name in RULES.keys() & vars(kind).keys():
            setattr(kind, name, _marking(vars(kind)[name], RULES[name], pandas.Index))
    for kind, axis in ((pandas.Series, "index"), (pandas.DataFrame, "columns")):
        kind.__init__ = _labelling_keys(kind.__init__, axis)
