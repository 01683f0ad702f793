"""The values of numpy and pandas as plain Python data, for their way to the host. It imports neither."""

import sys
from datetime import UTC, datetime, timedelta
from typing import Any

from .row_numbers import holds_row_numbers

EPOCH = datetime.fromtimestamp(0, UTC)


def as_plain(value: Any) -> Any:
    """Converts one level, and returns any other value as it is. The encoder comes back for what is inside."""
    numpy, pandas = sys.modules["numpy"], sys.modules.get("pandas")
    if isinstance(value, numpy.ndarray):
        return _array(value, numpy)
    if isinstance(value, numpy.generic):
        return _scalar(value, numpy)
    if isinstance(value, numpy.dtype):
        return str(value)
    if pandas is None:
        return value
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.Timestamp):
        return value.to_pydatetime(warn=False).replace(tzinfo=value.tzinfo or UTC)
    if isinstance(value, pandas.DataFrame):
        return _records(value)
    if isinstance(value, pandas.Series):
        return _series(value)
    if isinstance(value, pandas.Index | pandas.api.extensions.ExtensionArray):
        return _cells(value)
    is_text = isinstance(value, pandas.Period | pandas.Interval | pandas.api.extensions.ExtensionDtype)
    return str(value) if is_text else value


def _scalar(value: Any, numpy: Any) -> Any:
    kind = value.dtype.kind
    if kind in "Mm" and numpy.isnat(value):
        return None
    # `item` would give nanoseconds as a bare int.
    if kind == "M":
        return EPOCH + timedelta(microseconds=int(value.astype("datetime64[us]").astype("int64")))
    if kind == "m":
        return float(value / numpy.timedelta64(1, "ms"))
    if value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if kind == "c":
        raise TypeError("The host has no complex numbers. Give the parts, as in `z.real` and `z.imag`.")
    return float(value) if kind == "f" else value.item()


def _array(array: Any, numpy: Any) -> Any:
    if array.dtype.kind in "biufUSO":
        # A masked item becomes None.
        return array.tolist()
    if array.ndim == 0:
        return None if array is numpy.ma.masked else array[()]
    return list(numpy.asarray(array) if isinstance(array, numpy.matrix) else array)


def _cells(column: Any) -> list[Any]:
    """pandas marks a missing value with NaN, NaT, NA or None, depending on the type. All become None."""
    pandas = sys.modules["pandas"]
    cells = column.tolist()
    if not isinstance(column, pandas.MultiIndex):
        for at in sys.modules["numpy"].flatnonzero(pandas.isna(column)).tolist():
            cells[at] = None
    return cells


def _counts_from_zero(index: Any) -> bool:
    """The position of each row then says all that its label does."""
    is_numbered = index.names == [None] and (index.dtype.kind in "iu" or len(index) == 0)
    return is_numbered and index.equals(sys.modules["pandas"].RangeIndex(len(index)))


def _series(series: Any) -> list[Any] | dict[Any, Any]:
    if _counts_from_zero(series.index):
        return _cells(series)
    labelled = dict(zip(_cells(series.index), _cells(series), strict=True))
    if len(labelled) < len(series):
        raise TypeError("This Series has a label twice, so it cannot be a dict. Use `.tolist()` or `.reset_index()`.")
    return labelled


def _records(frame: Any) -> list[dict[str, Any]]:
    if frame.columns.nlevels > 1:
        raise TypeError("This DataFrame has several levels of columns. Give each column one name first.")
    columns = {str(name): _cells(column) for name, column in frame.items()}
    if len(columns) < frame.shape[1]:
        raise TypeError("This DataFrame has two columns with one name. Rename or drop one.")
    labels = {}
    has_no_labels = holds_row_numbers(frame.index) or _counts_from_zero(frame.index)
    for level, given in enumerate([] if has_no_labels else frame.index.names):
        name = str(given) if given is not None else "index" if frame.index.nlevels == 1 else f"level_{level}"
        cells = _cells(frame.index.get_level_values(level))
        if labels.setdefault(name, cells) != cells or columns.get(name, cells) != cells:
            raise TypeError(f"This DataFrame has both an index and a column named {name!r}. Rename or drop one.")
    fields = labels | columns
    if not fields:
        return [{} for _ in range(len(frame))]
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]
