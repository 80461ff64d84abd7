"""From cells to property values: declared types, types that lose nothing, and what a property can hold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from nrl_graphdb.core.errors import counted, shown
from nrl_graphdb.files.tables import Column, Features, Literals, Origin, Property, first, text_column

MAX_FEATURES = 100_000

_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_WHOLE = r"0|-?[1-9]\d*"
# No leading zero or plus sign, as postcodes and telephone numbers have, and no code such as 12E4.
_PLAIN_NUMBER = rf"{_WHOLE}|-?(0|[1-9]\d*)?\.\d+([eE][+-]?\d+)?|-?[1-9][eE][+-]\d+"
_GROUPED = "[+-]?(\\d+|[1-9]\\d?\\d?([{group}\xa0\u202f]\\d\\d\\d)+)([{point}]\\d+)?([eE][+-]?\\d+)?"
_NUMBER_LIKE = r"\W?\d[\d.,'/\x{a0}\x{202f}-]*\W?|\d\d? \pL{3,9} \d{4}"
_DATE = r"[1-9]\d{3}-\d\d-\d\d"
_MOMENT = rf"{_DATE}[T ]\d\d:\d\d(:\d\d(\.\d{{1,6}})?)?"
_DATES = {_DATE: pa.date32(), _MOMENT: pa.timestamp("us"), rf"{_MOMENT}(Z|\+00:00)": pa.timestamp("us", "UTC")}
_MISSING = ["NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N"]
_FEATURE = rf"\d{{1,18}}(:{_NUMBER})?"
_WHOLE_TYPES = {"byte", "short", "int", "integer", "long"}
_LITERAL_TYPES = {"date", "time", "localtime", "datetime", "localdatetime", "duration", "point"}
TYPES = _WHOLE_TYPES | _LITERAL_TYPES | {"float", "double", "bool", "boolean", "char", "string"}


def is_text(column: Column) -> bool:
    return bool(pa.types.is_large_string(column.type))


def blank_to_null(column: Column) -> Column:
    return pc.if_else(pc.equal(column, ""), None, column)


def all_numbers(column: Column) -> bool:
    return _misfit(pc.replace_substring(column, ",", "."), _NUMBER) is None


def inferred(column: Column, name: str, origin: Origin, decimal_comma: bool = False) -> Column:
    """Numbers, booleans or dates if every cell is one and nothing is lost; else the text."""
    if _misfit(column, "(?i:true|false)") is None:
        return pc.equal(pc.utf8_lower(column), "true")
    present = pc.if_else(pc.is_in(column, text_column(_MISSING)), None, column)
    if present.null_count == len(column):
        return column
    typed = _exact_numbers(_with_points(present) if decimal_comma else present)
    for pattern, kind in _DATES.items():
        if typed is None and _misfit(present, pattern) is None:
            typed = _cast(present, kind)
    if typed is None:
        odd = _misfit(present, f"{_NUMBER}|{_DATE}")
        if odd is not None and 2 * _fits(present, _NUMBER_LIKE).true_count > len(present.drop_null()):
            origin.note(
                f"'{name}' stays text, since {origin.place(odd)} has {shown(column[odd].as_py())}. Numbers are written"
                " as 1234.5 and dates as 2024-01-31."
            )
        return column
    if missing := present.null_count - column.null_count:
        origin.note(f"'{name}' has {counted(missing, 'cell')} such as NA or NULL, which set no property.")
    return typed


def numbers(column: Column, name: str, origin: Origin, kind: str = "") -> Column:
    """A column that must hold numbers. `kind` is 'whole', 'float', or empty for whichever fits."""
    text = pc.replace_substring_regex(_with_points(column), r"^\+", "")
    if kind == "whole":
        text = pc.replace_substring_regex(text, r"\.0$", "")  # pandas writes whole numbers so beside empty cells
    odd = _misfit(text, r"-?\d+" if kind == "whole" else _NUMBER)
    if odd is not None:  # in a column of decimal commas, the cell to name is the one that is no number at all
        odd = _misfit(text, r"-?[\d.,]*\d") or odd
    if odd is None:
        if kind != "float" and (whole := _cast(text, pa.int64())) is not None:
            return whole
        floats = text.cast(pa.float64())
        odd = first(pc.greater_equal(pc.abs(floats), 2.0**63) if kind == "whole" else pc.is_inf(floats))
        if odd is None:
            return floats
    expected = "a whole number of up to 64 bits" if kind == "whole" else "a number such as 1234.5"
    raise origin.error(f"'{name}' must be {expected}, but it is {shown(column[odd].as_py())}.", odd)


def declared(column: Column, name: str, origin: Origin, kind: str, listed: bool) -> Property:
    """A column under one of TYPES."""
    if kind in _LITERAL_TYPES:
        return Literals(kind, split(column) if listed else column)
    if listed:
        lists = split(column)
        return _like(lists, declared(lists.flatten(), name, _of_items(lists, origin), kind, False))
    if kind in ("char", "string"):
        return column
    if kind in ("bool", "boolean"):
        if (odd := _misfit(column, "(?i:true|false|1|0)")) is not None:
            raise origin.error(f"'{name}' must be true or false, but it is {shown(column[odd].as_py())}.", odd)
        return column.cast(pa.bool_())
    return numbers(column, name, origin, "whole" if kind in _WHOLE_TYPES else "float")


def classes(column: Column, name: str, origin: Origin, typed: bool) -> Column:
    """One class for each row, or lists if any row has several."""
    if not pc.any(pc.match_substring(column, ";")).as_py():
        return column if typed else inferred(column, name, origin)
    lists = split(column)
    items = lists.flatten()
    whole = None if typed or _misfit(items, _WHOLE) is not None else _cast(items, pa.int64())
    return lists if whole is None else _like(lists, whole)


def features(column: Column, name: str, origin: Origin) -> Property:
    """Cells of `index` or `index:value`. A column in which most cells are something else is ordinary text."""
    column = blank_to_null(pc.utf8_trim_whitespace(column))
    if 2 * _fits(column, rf"{_FEATURE}(\s.*)?").true_count <= len(column.drop_null()):
        if column.drop_null():
            origin.note(f"'{name}' stays text, since it does not hold entries such as '3' or '3:0.5'.")
        return column
    lists = pc.utf8_split_whitespace(column)
    items, where = lists.flatten(), _of_items(lists, origin)
    if (odd := _misfit(items, _FEATURE)) is not None:
        raise where.error(f"'{name}' must hold entries such as '3' or '3:0.5', not {shown(items[odd].as_py())}.", odd)
    indices = pc.replace_substring_regex(items, ":.*", "").cast(pa.int64()).to_numpy()
    if indices.max() >= MAX_FEATURES:
        problem = f"'{name}' has the index {indices.max():,}, and the limit is {MAX_FEATURES - 1:,}."
        raise where.error(problem, int(indices.argmax()))
    weights = pc.replace_substring_regex(pc.replace_substring_regex(items, r"^\d+$", "1"), ".*:", "")
    data = numbers(weights, name, where).to_numpy()
    matrix = sparse.csr_array((data, (pc.list_parent_indices(lists), indices)), (len(column), indices.max() + 1))
    if matrix.nnz < len(items):
        row = int(np.argmax(np.diff(matrix.indptr) != pc.list_value_length(lists).fill_null(0).to_numpy()))
        raise origin.error(f"'{name}' names an index twice. For a full list of numbers, head it {name}:float[].", row)
    return Features(matrix)


def split(column: Column) -> Column:
    """Lists from cells with ';' between the items."""
    tidy = pc.replace_substring_regex(pc.utf8_trim(column, "; "), r"\s*;[\s;]*", ";")
    return pc.split_pattern(blank_to_null(tidy), ";").cast(pa.large_list(pa.large_string()))


def storable(column: Column, name: str, origin: Origin) -> Column:
    """A column from a file with types of its own, in a type that a property can have."""
    kind, types = column.type, pa.types
    if types.is_dictionary(kind):
        return storable(column.dictionary_decode(), name, origin)
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        if not types.is_nested(kind.value_type) and "binary" not in str(kind.value_type):
            items, where = column.flatten(), _of_items(column, origin)
            if items.null_count:
                raise where.error(f"a list in '{name}' holds a null, which cannot be stored.", first(items.is_null()))
            return _like(column, storable(items, name, where))
    elif types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind) or types.is_null(kind):
        return column.cast(pa.large_string())
    elif types.is_decimal(kind):
        text = column.cast(pa.large_string())
        exact = _exact_numbers(pc.replace_substring_regex(text, r"(\.\d+?)0+$", r"\1"))
        return text if exact is None else exact
    elif types.is_integer(kind):
        whole = _cast(column, pa.int64())
        return column.cast(pa.large_string()) if whole is None else whole
    elif types.is_floating(kind):
        return column.cast(pa.float32()) if types.is_float16(kind) else column
    elif types.is_boolean(kind) or "binary" in str(kind):
        return column
    elif types.is_temporal(kind) and not types.is_interval(kind):
        try:
            column.to_pylist()
        except (OverflowError, ValueError):
            raise origin.error(f"'{name}' has a date or time outside the years 1 to 9999.") from None
        return column
    elif str(kind) == "extension<arrow.uuid>":
        return text_column([value and str(value) for value in column.to_pylist()])
    raise origin.error(f"'{name}' holds {kind}, which a property cannot. Leave it out with --rename '{name}=:IGNORE'.")


def from_dicts(rows: Sequence[Mapping[Any, Any]], origin: Origin) -> dict[str, Column]:
    """Columns from Python values. Where they are of several kinds, or nested, they become text."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        cells = [None if row.get(name) == "" else row.get(name) for row in rows]
        kinds = {type(cell) for cell in cells} - {type(None)}
        try:
            column = pa.array(cells) if len(kinds) < 2 or kinds == {int, float} else None
        except (pa.ArrowException, OverflowError):
            column = None
        if column is None or any(pa.types.is_nested(column.type.field(i).type) for i in range(column.type.num_fields)):
            column = None
        if column is None or pa.types.is_struct(column.type):
            origin.note(f"'{name}' became text, since its values are nested, very large or of several kinds.")
            column = text_column([c if c is None or isinstance(c, str) else json.dumps(c, default=str) for c in cells])
        columns[str(name)] = storable(column, str(name), origin)
    return columns


def _fits(column: Column, pattern: str) -> Column:
    return pc.match_substring_regex(column, f"^(?:{pattern})$")


def _misfit(column: Column, pattern: str) -> int | None:
    return first(pc.invert(_fits(column, pattern)))


def _cast(column: Column, kind: Any) -> Column | None:
    try:
        return column.cast(kind)
    except pa.ArrowInvalid:
        return None


def _with_points(column: Column) -> Column:
    """1,234.5, 1.234,5 or 0,5 as plain numbers, if the column as a whole can be read in just one of the two ways."""
    if _misfit(column, _NUMBER) is None:
        return column
    readings = [
        pc.replace_substring(pc.replace_substring_regex(column, f"[{group}\xa0\u202f]", ""), point, ".")
        for group, point in (",.", ".,")
        if _misfit(column, _GROUPED.format(group=group, point=point)) is None
    ]
    return readings[0] if readings and readings[0].equals(readings[-1]) else column


def may_be_thousands(column: Column) -> int | None:
    """A row such as 1.234, if no other cell shows that the point is a decimal one."""
    pointed = pc.match_substring(column, ".")
    return first(pointed) if _misfit(column, r"[+-]?(\d+|[1-9]\d{0,2}\.\d{3})") is None else None


def _exact_numbers(column: Column) -> Column | None:
    if _misfit(column, _PLAIN_NUMBER) is not None:
        return None
    whole = _fits(column, _WHOLE)
    if not whole.false_count:
        return _cast(column, pa.int64())
    floats = column.cast(pa.float64())
    decimals = column.filter(pc.invert(whole))
    digits = pc.utf8_length(pc.utf8_trim(pc.replace_substring_regex(decimals, r".*[eE].*|\D", ""), "0"))
    lossy = (
        pc.any(pc.is_inf(floats)).as_py()
        or pc.any(pc.greater_equal(pc.abs(floats.filter(whole)), 2.0**53)).as_py()
        or pc.max(digits).as_py() > 17
        or len(pc.unique(decimals.cast(pa.float64()))) < len(pc.unique(decimals))  # versions 1.1 and 1.10
    )
    return None if lossy else floats


def _of_items(lists: Column, origin: Origin) -> Origin:
    """The origin of the flattened lists."""
    rows = np.repeat(np.arange(len(lists)), pc.list_value_length(lists).fill_null(0).to_numpy())
    return replace(origin, numbers=rows + 1 if origin.numbers is None else origin.numbers[rows])


def _like(lists: Column, items: Column) -> Column:
    """The same lists with other items."""
    offsets = np.cumulative_sum(pc.list_value_length(lists).fill_null(0).to_numpy(), include_initial=True)
    return pa.LargeListArray.from_arrays(offsets, items, mask=lists.is_null())
