"""Dates and times as counts from 1970, so that no engine's time zone setting has a say."""

from __future__ import annotations

from etlantic.transform.expr import Expr
from etlantic.transform.lowering.build import calc, convert, op

MICROS = {"second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6, "day": 86400 * 10**6}
PER_YEAR = {"year": 1, "month": 12, "day": 366, "hour": 366 * 24, "minute": 366 * 24 * 60}


def epoch(value: Expr) -> Expr:
    """Days for a date, and microseconds for a timestamp."""
    return op("epoch", "bigint", value)


def from_epoch(count: Expr, type_: str) -> Expr:
    return op("from_epoch", type_, count, value=type_)


def reading(value: Expr) -> Expr:
    return convert(value, "timestamp_ntz") if value.type == "timestamp" else value


def day_of(value: Expr) -> Expr:
    return convert(reading(value), "date")


def part(value: Expr, unit: str) -> Expr:
    if unit in ("year", "month", "day"):
        return op("date_part", "bigint", day_of(value), value=unit)
    larger = {"hour": "day", "minute": "hour", "second": "minute"}[unit]
    return calc("quotient", remainder(value, larger), MICROS[unit])


def remainder(value: Expr, unit: str) -> Expr:
    """Microseconds since the unit began, before 1970 too."""
    size = MICROS[unit]
    return calc("mod", calc("add", calc("mod", epoch(value), size), size), size)


def shifted(value: Expr, amount: Expr, unit: str, type_: str) -> Expr:
    steps = amount if value.type == "date" else calc("mul", amount, MICROS[unit])
    return from_epoch(calc("add", epoch(value), steps), type_)


def added(value: Expr, amount: Expr, unit: str) -> Expr:
    if unit in MICROS:
        return shifted(value, amount, unit, value.type)
    months = calc("mul", amount, 12) if unit == "year" else amount
    moved = op("add_months", "date", day_of(value), months)
    if value.type == "date":
        return moved
    return shifted(value, calc("sub", epoch(moved), epoch(day_of(value))), "day", value.type)


def difference(end: Expr, start: Expr, unit: str) -> Expr:
    if unit == "day":
        return calc("sub", epoch(day_of(end)), epoch(day_of(start)))
    if unit in MICROS:
        last, first = (
            epoch(convert(v, "timestamp_ntz") if v.type == "date" else v) for v in (end, start)
        )
        return calc("quotient", calc("sub", last, first), MICROS[unit])
    years = calc("sub", part(end, "year"), part(start, "year"))
    months = calc("sub", part(end, "month"), part(start, "month"))
    return years if unit == "year" else calc("add", calc("mul", years, 12), months)


def truncated(value: Expr, unit: str) -> Expr:
    if unit in MICROS:
        if value.type == "date":
            return value
        return from_epoch(calc("sub", epoch(value), remainder(value, unit)), value.type)
    days = calc("sub", epoch(day_of(value)), calc("sub", part(value, "day"), 1))
    first = from_epoch(days, "date")
    if unit == "year":
        first = added(first, calc("mul", calc("sub", part(value, "month"), 1), -1), "month")
    return first if value.type == "date" else convert(convert(first, "timestamp_ntz"), value.type)
