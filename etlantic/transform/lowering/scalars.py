"""Lower each portable operation. This is where the rule for nulls and failures is applied."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from operator import le
from typing import Any

from etlantic.schema import FLOATS, INTEGERS
from etlantic.transform import signatures, types
from etlantic.transform.definition import plain
from etlantic.transform.expr import Expr
from etlantic.transform.faults import OVERFLOW, Faults
from etlantic.transform.lowering import casts, times
from etlantic.transform.lowering.build import (
    Mark,
    both,
    calc,
    constant,
    constant_value,
    convert,
    every,
    fail_if,
    is_null,
    not_,
    null,
    only_if,
    op,
    present,
    some,
    test,
    when,
    within,
)
from etlantic.transform.types import VOID

_LONGEST = 2**30


def stored(type_: str) -> str:
    """Not every engine has a type for a column of bare nulls."""
    return "string" if type_ == VOID else type_


class Scalars:
    def __init__(self, values: Mapping[str, object], faults: Faults, now: datetime) -> None:
        self._values = values
        self._faults = faults
        self._now = now

    def __call__(self, node: Expr, type_: str | None = None) -> Expr:
        """`node` lowered, as a type that is known to take it."""
        target = stored(type_ or node.type)
        if node.type == VOID:
            return null(target)
        if node.op in ("lit", "param", "now"):
            return self._constant(node, target)
        rule: Callable[[Expr], Expr] = getattr(self, f"_{_RULES.get(node.op, node.op)}")
        lowered = rule(node)
        if lowered.op != "col":
            lowered = replace(lowered, location=node.location)
        return casts.cast(lowered, target, self.mark(node))

    def mark(self, node: Expr) -> Mark:
        return partial(self._faults.mark, location=node.location)

    def value(self, node: Expr) -> Any:
        """Of a literal or a parameter."""
        given = {"lit": node.value, "now": self._now}
        value = plain(self._values.get(node.value)) if node.op == "param" else given[node.op]
        return value.astimezone(UTC) if isinstance(value, datetime) and value.tzinfo else value

    def side_by_side(self, *nodes: Expr) -> list[Expr]:
        shared = signatures.meeting(nodes)
        return [self(node, shared) for node in nodes]

    def _constant(self, node: Expr, target: str) -> Expr:
        value = self.value(node)
        own = types.of_value(value) or node.type
        if value is None or own == target or (target in FLOATS and own != "string"):
            return constant(value, target)
        own = (
            types.decimal(len(str(abs(value))), 0)
            if own == "bigint" and types.is_decimal(target)
            else own
        )
        if (
            types.is_decimal(target)
            and types.is_decimal(own)
            and all(map(le, types.digits(own), types.digits(target)))
        ):
            return constant(value, target)
        return casts.cast(constant(value, own), target, self.mark(node))

    def _col(self, node: Expr) -> Expr:
        return node

    def _logic(self, node: Expr) -> Expr:
        args = [self(argument, "boolean") for argument in node.args]
        return not_(*args) if node.op == "not" else both(args[0], args[1], node.op)

    def _comparison(self, node: Expr) -> Expr:
        return test(node.op, *self.side_by_side(*node.args))

    def _null_safe_eq(self, node: Expr) -> Expr:
        left, right = self.side_by_side(*node.args)
        nulls = every([is_null(left), is_null(right)])
        return op("coalesce", "boolean", test("eq", left, right), nulls)

    def _is_null(self, node: Expr) -> Expr:
        return is_null(self(node.args[0]))

    def _one_of(self, node: Expr) -> Expr:
        subject, *given = node.args
        items = []
        for item in given:
            values = self.value(item) if signatures.is_list_parameter(item) else [self.value(item)]
            items += [op("lit", types.of_value(v) or VOID, value=v) for v in values or ()]
        shared = types.common(found.type for found in (subject, *items)) or VOID
        value = self(subject, types.widest(shared) if shared in INTEGERS else shared)
        if items and shared in (*INTEGERS, "string") and all(i.type != VOID for i in items):
            return op("is_in", "boolean", value, value=tuple(item.value for item in items))
        return some(test("eq", value, self(item, value.type)) for item in items)

    def _when(self, node: Expr) -> Expr:
        pairs = len(node.args) // 2 * 2
        args = [
            self(argument, "boolean" if index < pairs and index % 2 == 0 else node.type)
            for index, argument in enumerate(node.args)
        ]
        return when(*args, *([] if len(args) % 2 else [null(node.type)]))

    def _coalesce(self, node: Expr) -> Expr:
        args = self.side_by_side(*node.args)
        if len(args) > 1 and not any(map(Expr.can_fail, args[1:])):
            return op("coalesce", node.type, *args)
        return when(*(part for arg in args[:-1] for part in (not_(is_null(arg)), arg)), args[-1])

    def _null_if(self, node: Expr) -> Expr:
        value, other = self.side_by_side(*node.args)
        return when(test("eq", value, other), null(value.type), value)

    def _extreme(self, node: Expr) -> Expr:
        args, beats = self.side_by_side(*node.args), "le" if node.op == "least" else "ge"
        cases = [some(map(is_null, args)), null(node.type)]
        for index, value in enumerate(args[:-1]):
            cases += [every(test(beats, value, rival) for rival in args[index + 1 :]), value]
        return when(*cases, args[-1])

    def _operands(self, node: Expr) -> list[Expr]:
        return list(map(self, node.args, signatures.operand_types(node)))

    def _arithmetic(self, node: Expr) -> Expr:
        first, second = map(_bits, node.args)
        safe = (first + second if node.op == "mul" else max(first, second) + 1) < 64
        message = self.mark(node)(OVERFLOW) if node.type == "bigint" and not safe else None
        return op(node.op, node.type, *self._operands(node), value=message)

    def _division(self, node: Expr) -> Expr:
        if node.op == "mod":
            left, right = self._operands(node)
        else:
            left, right = (self(argument, node.type) for argument in node.args)
        if node.op == "mod" and right.type == "bigint" and _known(right, -1) == -1:
            # The remainder is the same, and the least integer divided by -1 would overflow.
            right = when(test("eq", right, -1), constant(1, "bigint"), right)
        if not constant_value(right):
            zero = every([test("eq", right, 0), present(left)])
            right = fail_if(right, zero, self.mark(node)("Division by zero"))
            right = only_if(right, present(left))  # Some engines look at the divisor first.
        name = "float_mod" if node.op == "mod" and node.type == "double" else node.op
        return op(name, node.type, left, right)

    def _neg(self, node: Expr) -> Expr:
        value = self(node.args[0], node.type)
        if node.type == "double":
            return calc("mul", value, -1)
        if node.type == "bigint":
            return op(
                "sub", "bigint", constant(0, "bigint"), value, value=self.mark(node)(OVERFLOW)
            )
        whole, scale = types.digits(node.type)
        narrow = types.decimal(min(whole + scale, types.MAX_DIGITS - 1), scale)
        operands = constant(0, narrow), casts.cast(value, narrow, self.mark(node))
        return convert(op("sub", types.decimal(whole + scale + 1, scale), *operands), node.type)

    def _abs(self, node: Expr) -> Expr:
        value = self(node.args[0], node.type)
        if node.args[0].type == "bigint":
            value = fail_if(value, test("eq", value, -(2**63)), self.mark(node)(OVERFLOW))
        return op("abs", node.type, value)

    def _round(self, node: Expr) -> Expr:
        value, places = self(node.args[0], types.widest(node.args[0].type)), node.value
        if value.type == "double":
            if places >= 0:
                return op("round", "double", value, value=places)
            unit = 10.0**-places
            return calc("mul", op("round", "double", calc("div", value, unit), value=0), unit)
        if places >= types.digits(value.type)[1]:
            return value
        if places >= 0:
            return casts.rounded(value, places)
        value, unit = casts.cast(value, "bigint", self.mark(node)), 10**-places
        carry = calc("quotient", calc("mod", value, unit), unit // 2)
        units = calc("add", calc("quotient", value, unit), carry)
        result = replace(calc("mul", units, unit), value=self.mark(node)(OVERFLOW))
        return casts.cast(result, node.type, self.mark(node))

    def _whole(self, node: Expr) -> Expr:
        value = self(node.args[0], types.widest(node.args[0].type))
        return (
            value if value.type == "bigint" else casts.whole_number(value, node.op, self.mark(node))
        )

    def _sqrt(self, node: Expr) -> Expr:
        value = self(node.args[0], "double")
        message = self.mark(node)("A negative number has no square root")
        return op("sqrt", "double", fail_if(value, test("lt", value, 0), message))

    def _power(self, node: Expr) -> Expr:
        base, exponent = (self(argument, "double") for argument in node.args)
        fraction = test("ne", exponent, op("round", "double", exponent, value=0))
        complex_ = every([test("lt", base, 0), fraction])
        infinite = every([test("eq", base, 0), test("lt", exponent, 0)])
        message = self.mark(node)("The power is not a real number")
        result = op("power", "double", fail_if(base, some([complex_, infinite]), message), exponent)
        return only_if(result, every([present(base), present(exponent)]))

    def _text(self, node: Expr) -> Expr:
        args = [self(argument, "string") for argument in node.args]
        if node.op in ("ltrim", "rtrim") and not node.value:
            return args[0]
        result = op(node.op, node.type, *args, value=node.value)
        return op("convert", "bigint", result, value="bigint") if node.op == "length" else result

    def _substr(self, node: Expr) -> Expr:
        value = self(node.args[0], "string")
        bounds = [self(argument, "bigint") for argument in node.args[1:]]
        checked = [bound for bound in bounds if not 0 <= _known(bound, -1) <= _LONGEST]
        if checked:
            negative = some(test("lt", bound, 0) for bound in checked)
            given = every(not_(is_null(part)) for part in (value, *bounds))
            message = self.mark(node)("A substring's start or length is negative")
            value = fail_if(only_if(value, given), every([negative, given]), message)
        longest = constant(_LONGEST, "bigint")
        start, size = (
            when(within(bound, 0, _LONGEST), bound, longest) if bound in checked else bound
            for bound in (*bounds, longest)[:2]
        )
        return op("substr", "string", value, start, size)

    def _cast(self, node: Expr) -> Expr:
        (source,), mark = node.args, self.mark(node)
        value = self(source, node.type if source.type == VOID else None)
        result = casts.cast(value, node.type, mark, lenient=node.op == "to_type_or_null")
        if node.op != "to_integer" or not (value.type in FLOATS or types.is_decimal(value.type)):
            return result
        fraction = test("ne", convert(result, value.type), value)
        return fail_if(result, fraction, mark("A number with a fraction is not an integer"))

    def _date_add(self, node: Expr) -> Expr:
        amount, most = self(node.args[1], "bigint"), 10_000 * times.PER_YEAR[node.value]
        if abs(_known(amount, most + 1)) > most:
            message = self.mark(node)("A date is moved by more than 10,000 years")
            amount = fail_if(amount, not_(within(amount, -most, most)), message)
        return times.added(self(node.args[0], node.type), amount, node.value)

    def _moments(self, node: Expr) -> list[Expr]:
        shared = signatures.meeting(node.args)
        return [self(arg, "timestamp_ntz" if shared == VOID else shared) for arg in node.args]

    def _date_diff(self, node: Expr) -> Expr:
        end, start = self._moments(node)
        return times.difference(end, start, node.value)

    def _date_trunc(self, node: Expr) -> Expr:
        return times.truncated(self._moments(node)[0], node.value)

    def _extract(self, node: Expr) -> Expr:
        return times.part(self._moments(node)[0], node.value)

    def _at_timezone(self, node: Expr) -> Expr:
        offset = constant(node.value, "bigint")
        return times.shifted(self._moments(node)[0], offset, "minute", node.type)

    def _field(self, node: Expr) -> Expr:
        struct = self(node.args[0])  # A null struct can hide values in its fields.
        return only_if(op("field", node.type, struct, value=node.value), not_(is_null(struct)))

    def _element(self, node: Expr) -> Expr:
        container = self(node.args[0])
        if container.type.startswith("map"):
            key = self(node.args[1], types.parts(container.type)[0])
            found = op("map_get", node.type, container, key)
            there = op("map_has", "boolean", container, key)
        else:
            key, size = self(node.args[1], "bigint"), op("list_size", "bigint", container)
            there = every([test("lt", key, size), test("ge", key, calc("mul", size, -1))])
            position = when(test("lt", key, 0), calc("add", key, size), key)
            found = op("list_get", node.type, container, only_if(position, there))
        if node.op == "element_at":
            return found
        absent = every([not_(is_null(container)), not_(is_null(key)), not_(there)])
        return fail_if(found, absent, self.mark(node)("An index or key is not in the list or map"))


def _known(value: Expr, otherwise: int) -> int:
    found = constant_value(value)
    return otherwise if found is None else int(found)


def _bits(node: Expr) -> int:
    if node.op == "lit" and node.type == "bigint":
        return int(node.value or 0).bit_length()
    if node.op in ("length", "extract"):
        return 32
    if node.op in ("add", "sub", "least", "greatest") and node.type == "bigint":
        return min(max(map(_bits, node.args)) + 1, 64)
    return types.INTEGER_BITS.get(node.type, 64)


_RULES = {
    name: rule
    for rule, names in {
        "logic": "and or not",
        "comparison": "eq ne gt ge lt le",
        "extreme": "least greatest",
        "arithmetic": "add sub mul",
        "division": "div quotient mod",
        "whole": "floor ceil",
        "text": "lower upper ltrim rtrim concat join_text replace length "
        "contains starts_with ends_with",
        "cast": "to_type to_type_or_null to_integer",
        "element": "index element_at",
    }.items()
    for name in names.split()
}
