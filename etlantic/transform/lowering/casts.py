"""A cast is a test of which values convert, and a conversion that sees only those."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal

from etlantic.schema import FLOATS, INTEGERS, TEMPORAL
from etlantic.transform import types
from etlantic.transform.expr import Expr
from etlantic.transform.lowering import times
from etlantic.transform.lowering.build import (
    Mark,
    calc,
    constant,
    convert,
    every,
    fail_if,
    matches,
    not_,
    only_if,
    op,
    some,
    test,
    when,
    within,
)

_Keep = Callable[[Expr, Expr], Expr]
"""Gives a value where a condition holds, and either fails or gives null elsewhere."""

_DATE = (
    "(?:[1-9][0-9]{3}|0[1-9][0-9]{2}|00[1-9][0-9]|000[1-9])-"
    "(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
    "|(?:[0-9]{2}(?:0[48]|[2468][048]|[13579][26])|(?:0[48]|[2468][048]|[13579][26])00)-02-29"
)
_TIME = "[ T](?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:[.][0-9]{1,6})?"
_OFFSET = "[+-](?:0[0-9]|1[0-8]):[0-5][0-9]"
_FLOAT = "[+-]?(?:[0-9]{1,99}(?:[.][0-9]{0,99})?|[.][0-9]{1,99})(?:[eE][+-]?[0-9]{1,2})?"


def cast(value: Expr, target: str, mark: Mark, *, lenient: bool = False) -> Expr:
    source = value.type
    message = mark(f"A {source} value cannot be converted to {target}")

    def keep(kept: Expr, valid: Expr) -> Expr:
        return only_if(kept, valid) if lenient else fail_if(kept, not_(valid), message)

    if source == target:
        return value
    if target == "string":
        return _to_text(value, keep)
    if source == "string":
        return _from_text(value, target, keep)
    if source in TEMPORAL:
        return convert(convert(value, "timestamp_ntz"), target)
    if source == "boolean":
        return when(value, constant(1, target), only_if(constant(0, target), not_(value)))
    if target == "boolean":
        return test("ne", value, 0)
    return _number(value, target, keep)


def rounded(value: Expr, places: int) -> Expr:
    """A decimal with fewer places, and a digit to spare for the carry."""
    whole, scale = types.digits(value.type)
    wide = convert(value, types.decimal(whole + 1 + scale, scale))
    result = op("round", wide.type, wide, value=places)
    return convert(result, types.decimal(whole + 1 + places, places))


def whole_number(value: Expr, direction: str, mark: Mark) -> Expr:
    """The "floor" or the "ceil" of a float or a decimal."""
    if value.type in FLOATS:
        value = convert(value, "double")
        message = mark("A double value cannot be converted to bigint")
        return op(direction, "bigint", fail_if(value, not_(_fits_64_bits(value)), message))
    return _decimal_whole(value, direction)


def _decimal_whole(value: Expr, direction: str) -> Expr:
    if not types.digits(value.type)[1]:
        return value
    nearest = rounded(value, 0)
    shared = types.common([nearest.type, value.type]) or value.type
    beyond = "gt" if direction == "floor" else "lt"
    overshot = test(beyond, convert(nearest, shared), convert(value, shared))
    roomy = convert(nearest, types.decimal(types.digits(nearest.type)[0], 0))
    step = constant(-1 if direction == "floor" else 1, roomy.type)
    moved = op("add", types.decimal(types.digits(roomy.type)[0] + 1, 0), roomy, step)
    return when(overshot, convert(moved, nearest.type), nearest)


def _fits_64_bits(value: Expr) -> Expr:
    return every([test("ge", value, -(2.0**63)), test("lt", value, 2.0**63)])


def _number(value: Expr, target: str, keep: _Keep) -> Expr:
    if target == "double":
        return convert(value, target)
    if target == "float":
        value = convert(value, "double")
        return convert(keep(value, within(value, -3.4e38, 3.4e38)), target)
    if value.type in FLOATS:
        return _from_float(convert(value, "double"), target, keep)
    whole, scale = types.digits(target)
    if types.digits(value.type)[1] > scale and target in INTEGERS:
        down, up = (_decimal_whole(value, direction) for direction in ("floor", "ceil"))
        value = when(test("lt", value, 0), up, down)
    elif types.digits(value.type)[1] > scale:
        value = rounded(value, scale)
    has_whole, has_scale = types.digits(value.type)
    if target in INTEGERS:
        wider = value.type in INTEGERS and INTEGERS.index(value.type) > INTEGERS.index(target)
        if wider or (types.is_decimal(value.type) and has_whole >= whole):
            value = keep(value, within(value, *types.limits(target)))
    elif has_whole > whole:
        most = Decimal(f"0{'9' * whole}.{'9' * has_scale}")
        bounds = (-int(most), int(most)) if value.type in INTEGERS else (most.copy_negate(), most)
        value = keep(value, within(value, *bounds))
    return convert(value, target)


def _from_float(value: Expr, target: str, keep: _Keep) -> Expr:
    if target in INTEGERS:
        kept = keep(value, _fits_64_bits(value))
        down, up = op("floor", "bigint", kept), op("ceil", "bigint", kept)
        return _number(when(test("lt", value, 0), up, down), target, keep)
    whole, scale = types.digits(target)
    value = op("round", "double", value, value=scale)
    kept = keep(value, test("lt", op("abs", "double", value), 10.0**whole))
    # By way of the shortest text, 0.1 is a tenth and not 0.1000000000000000055.
    return convert(convert(kept, "string"), target)


def _from_text(value: Expr, target: str, keep: _Keep) -> Expr:
    if target == "boolean":
        folded = op(
            "lower", "string", keep(value, matches(value, "[Tt][Rr][Uu][Ee]|[Ff][Aa][Ll][Ss][Ee]"))
        )
        return test("eq", folded, "true")
    if target in TEMPORAL:
        return _moment(value, target, keep)
    if target in FLOATS:
        return _number(convert(keep(value, matches(value, _FLOAT)), "double"), target, keep)
    if target in INTEGERS:
        pattern, wide = "[+-]?[0-9]{1,30}", "decimal(30,0)"
    else:
        whole, scale = types.digits(target)
        places = max(types.MAX_DIGITS - 1 - whole, scale)
        pattern = f"[+-]?{f'[0-9]{{1,{whole}}}' if whole else '0'}(?:[.][0-9]{{1,{places}}})?"
        pattern, wide = (
            pattern if places else "[+-]?[0-9]{1,37}",
            types.decimal(whole + places, places),
        )
    return _number(convert(keep(value, matches(value, pattern)), wide), target, keep)


def _moment(value: Expr, target: str, keep: _Keep) -> Expr:
    zone = f"(?:Z|{_OFFSET})?" if target == "timestamp" else ""
    value = keep(value, matches(value, f"(?:{_DATE})(?:{_TIME}{zone})?"))
    if target == "date":
        return convert(_slice(value, 0, 10), "date")
    size = op("length", "bigint", value)
    has_offset = op("matches", "boolean", value, value=f"{_OFFSET}$")
    end = when(has_offset, calc("sub", size, 6), size) if zone else size
    clock = op("rtrim", "string", _slice(value, 0, end), value="Z")
    padded = when(test("eq", size, 10), _joined(clock, " 00:00:00"), clock)
    reading = convert(op("replace", "string", padded, value=("T", " ")), "timestamp_ntz")
    if not zone:
        return reading
    offset = when(has_offset, _slice(value, end, 6), constant("+00:00", "string"))
    hours, minutes = (convert(_slice(offset, start, 2), "bigint") for start in (1, 4))
    sign = when(test("starts_with", offset, "-"), constant(1, "bigint"), constant(-1, "bigint"))
    behind = calc("mul", calc("add", calc("mul", hours, 60), minutes), sign)
    return times.shifted(reading, behind, "minute", "timestamp")


def _to_text(value: Expr, keep: _Keep) -> Expr:
    if value.type == "boolean":
        return when(value, _text("true"), only_if(_text("false"), not_(value)))
    if value.type in TEMPORAL[1:]:
        return _moment_text(value)
    if value.type in FLOATS:
        return _float_text(value, keep)
    whole, scale = types.digits(value.type)
    if not whole:  # DuckDB would leave out the zero before the point.
        value = convert(value, types.decimal(scale + 1, scale))
    if scale <= 6:
        return convert(value, "string")
    # Below a millionth, some engines write a decimal with an exponent.
    zero = test("eq", value, 0)
    kept = keep(value, some([zero, test("ge", op("abs", value.type, value), Decimal("0.000001"))]))
    return when(zero, _text("0." + "0" * scale), convert(kept, "string"))


def _float_text(value: Expr, keep: _Keep) -> Expr:
    """The shortest digits that read back the same, without an exponent or a needless ".0"."""
    wide = convert(value, "double")
    zero = test("eq", wide, 0)
    kept = keep(value, some([zero, within(op("abs", "double", wide), 1e-4, 9.99999999999999e17)]))
    digits = convert(convert(convert(kept, "string"), "decimal(38,20)"), "string")
    short = op("rtrim", "string", op("rtrim", "string", digits, value="0"), value=".")
    return when(zero, _text("0"), short)


def _moment_text(value: Expr) -> Expr:
    def padded(number: Expr, width: int) -> Expr:
        return _slice(convert(calc("add", number, 10**width), "string"), 1, width)

    hour, minute, second = (padded(times.part(value, u), 2) for u in ("hour", "minute", "second"))
    micros = _joined(_text("."), padded(times.remainder(value, "second"), 6))
    fraction = op("rtrim", "string", op("rtrim", "string", micros, value="0"), value=".")
    day = convert(times.day_of(value), "string")
    zone = "+00:00" if value.type == "timestamp" else ""
    return _joined(day, "T", hour, ":", minute, ":", second, fraction, zone)


def _text(value: str) -> Expr:
    return constant(value, "string")


def _joined(*parts: Expr | str) -> Expr:
    return op("concat", "string", *(_text(p) if isinstance(p, str) else p for p in parts))


def _slice(value: Expr, *bounds: Expr | int) -> Expr:
    given = (constant(bound, "bigint") if isinstance(bound, int) else bound for bound in bounds)
    return op("substr", "string", value, *given)
