"""Writes a SYCL program of random kernels, which checks their results: generate.py FIRST_SEED COUNT.

A kernel mixes divergent control flow, group operations, atomics, vectors and structs. Each statement
comes with a model that runs it for a set of work-items in lockstep, which gives the expected values.
A group operation stands only where all work-items of its group arrive, so SYCL defines every result.
"""

import functools
import operator
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field, replace

GROUP_SIZE, ITEMS, COUNTERS, TABLE_SIZE = 64, 128, 4, 12
MASK = 0xFFFFFFFF
VARIABLES = ["x0", "x1", "x2", "x3", "v[0]", "v[1]", "v[2]", "v[3]"]
OPERATORS: dict[str, tuple[Callable[[int, int], int], int]] = {
    "plus": (lambda a, b: (a + b) & MASK, 0),
    "minimum": (min, MASK),
    "maximum": (max, 0),
    "bit_xor": (operator.xor, 0),
}


def mix(x: int) -> int:
    x &= MASK
    x = (x ^ x >> 15) * 0x2C1B3C6D & MASK
    x = (x ^ x >> 12) * 0x297A2D39 & MASK
    return x ^ x >> 15


@dataclass(eq=False)
class Item:
    """The variables of a work-item, and the jump (such as `break`) that it is making."""

    id: int
    counters: list[int]
    values: dict[str, int] = field(default_factory=dict)
    jump: str = ""


@dataclass
class Expression:
    text: str
    of: Callable[[Item], int]


@dataclass
class Statement:
    text: str
    run: Callable[[list[Item]], None]


@dataclass(frozen=True)
class Context:
    """`unit` consecutive work-items reach a statement together. `jumps` has the jumps that can be
    made from there, each with the unit that must make it together."""

    unit: int
    depth: int = 0
    counters: tuple[str, ...] = ()
    jumps: tuple[tuple[str, int], ...] = (("return", GROUP_SIZE),)


def each(action: Callable[[Item], None]) -> Callable[[list[Item]], None]:
    def run(items: list[Item]) -> None:
        for item in items:
            action(item)

    return run


def land(items: list[Item], jump: str) -> None:
    for item in items:
        item.jump = "" if item.jump == jump else item.jump


class Kernel:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.width = self.random.choice([8, 16, 32])

    def value(self) -> Expression:
        a, b = self.random.sample(VARIABLES, 2)
        k, shift = self.random.randrange(1, 1000, 2), self.random.randrange(1, 20)
        return Expression(
            f"({a} * {k}u + ({b} >> {shift}))",
            lambda it: (it.values[a] * k + (it.values[b] >> shift)) & MASK,
        )

    def choice(self, context: Context, unit: int, count: int) -> Expression:
        """A number below `count` that is the same for each `unit` of work-items."""
        k = self.random.randrange(1000)
        terms = [
            *context.counters,
            *([self.random.choice(VARIABLES)] if unit == 1 else []),
        ]
        return Expression(
            f"mix({' + '.join([f'id / {unit} + {k}', *terms])}) % {count}",
            lambda it: (
                mix(it.id // unit + k + sum(it.values[term] for term in terms)) % count
            ),
        )

    def inside(self, context: Context) -> Context:
        units = [
            it
            for it in (1, 1, 4, self.width, self.width, GROUP_SIZE)
            if it <= context.unit
        ]
        return replace(context, unit=self.random.choice(units), depth=context.depth + 1)

    def store(self, text: str, model: Callable[[list[Item]], list[int]]) -> Statement:
        target = self.random.choice(VARIABLES)

        def run(items: list[Item]) -> None:
            for item, value in zip(items, model(items), strict=True):
                item.values[target] = (item.values[target] * 3 + value) & MASK

        return Statement(
            f"{{ const uint32_t r = {text}; {target} = {target} * 3 + r; }}", run
        )

    def compute(self, _: Context) -> Statement:
        a = self.value()
        forms: list[tuple[str, Callable[[int], int]]] = [
            (a.text, lambda x: x),
            (
                f"table.rows[{a.text} % {TABLE_SIZE}].y()",
                lambda x: mix(x % TABLE_SIZE * 4 + 1),
            ),
            (
                f"digest(record_of({a.text}))",
                lambda x: (x & 255) + (x >> 16) + x * 5 + (x + 3),
            ),
            (
                f"lanes_sum(sycl::uint4({a.text}) * sycl::uint4(1, 2, 3, 4))",
                lambda x: 10 * x,
            ),
        ]
        text, model = self.random.choice(forms)
        return self.store(text, lambda items: [model(a.of(it)) for it in items])

    def atomic(self, _: Context) -> Statement:
        a, index = self.value(), self.random.randrange(COUNTERS)

        def add(item: Item) -> None:
            item.counters[index] = (item.counters[index] + a.of(item)) & MASK

        function = self.random.choice(["add", "add_by_exchange"])
        return Statement(f"{function}(counters[{index}], {a.text});", each(add))

    def collective(
        self, group: str, size: int, key: Callable[[Item], object]
    ) -> Statement:
        """An operation of the work-items that have the same `key`. `size` is 0 if it varies."""
        a, name = self.value(), self.random.choice(list(OPERATORS))
        combine, identity = OPERATORS[name]
        arguments = f"{group}, {a.text}, sycl::{name}<uint32_t>{{}}"
        forms: list[tuple[str, Callable[[list[int], int], int]]] = [
            (
                f"reduce_over_group({arguments})",
                lambda xs, _: functools.reduce(combine, xs),
            ),
            (
                f"inclusive_scan_over_group({arguments})",
                lambda xs, i: functools.reduce(combine, xs[: i + 1]),
            ),
            (
                f"exclusive_scan_over_group({arguments})",
                lambda xs, i: functools.reduce(combine, xs[:i], identity),
            ),
            (f"group_broadcast({group}, {a.text})", lambda xs, _: xs[0]),
            (
                f"any_of_group({group}, {a.text} % 16 == 0)",
                lambda xs, _: any(x % 16 == 0 for x in xs),
            ),
            (
                f"all_of_group({group}, {a.text} % 16 != 0)",
                lambda xs, _: all(x % 16 for x in xs),
            ),
            (f"exchange({group}, shared, id, {a.text})", lambda xs, _: xs[0]),
        ]
        if 0 < size < GROUP_SIZE:
            forms.append(
                (f"permute_group_by_xor({group}, {a.text}, 3)", lambda xs, i: xs[i ^ 3])
            )
        if group == "sg":
            vote = f"ballot(sg, {a.text} % 3 == 0)"
            forms += [
                (vote, lambda xs, _: sum((x % 3 == 0) << i for i, x in enumerate(xs)))
            ] * 4
        text, model = self.random.choice(forms)

        def results(items: list[Item]) -> list[int]:
            groups: dict[object, list[int]] = {}
            places = []
            for item in items:
                members = groups.setdefault(key(item), [])
                places.append((members, len(members)))
                members.append(a.of(item))
            assert size == 0 or all(len(it) == size for it in groups.values())
            return [model(*place) for place in places]

        return self.store(text, results)

    def group_operation(self, context: Context) -> Statement:
        groups = [
            ("fours", 4),
            ("sg", self.width),
            ("sg", self.width),
            ("wg", GROUP_SIZE),
        ]
        groups = [it for it in groups if it[1] <= context.unit]
        if not groups:
            return self.atomic(context)
        group, size = self.random.choice(groups)
        return self.collective(group, size, lambda it: it.id // size)

    def ballot_group(self, context: Context) -> Statement:
        if context.unit < self.width:
            return self.branch(context)
        vote, name = self.choice(context, 1, 2), f"b{context.depth}"
        between = self.block(Context(1, context.depth + 2, context.counters, ()))
        operation = self.collective(
            name, 0, lambda it: (it.id // self.width, it.values[name])
        )

        def run(items: list[Item]) -> None:
            for item in items:
                item.values[name] = vote.of(item)
            between.run(items)
            operation.run(items)

        return Statement(
            f"{{ auto {name} = ext::get_ballot_group(sg, {vote.text});\n{between.text}\n{operation.text} }}",
            run,
        )

    def branch(self, context: Context) -> Statement:
        inner, count = self.inside(context), self.random.choice([2, 2, 3])
        selector, arms = (
            self.choice(context, inner.unit, count),
            [self.block(inner) for _ in range(count)],
        )

        def run(items: list[Item]) -> None:
            chosen = [selector.of(it) for it in items]
            for index, arm in enumerate(arms):
                arm.run(
                    [
                        item
                        for item, it in zip(items, chosen, strict=True)
                        if it == index
                    ]
                )

        tests = [f"if (s == {index}) {arm.text}" for index, arm in enumerate(arms)]
        return Statement(
            f"{{ const uint32_t s = {selector.text};\n{' else '.join(tests)} }}", run
        )

    def loop(self, context: Context) -> Statement:
        inner, counter = self.inside(context), f"k{context.depth}"
        count = self.choice(context, inner.unit, 4)
        jumps = (
            *(it for it in context.jumps if it[0] == "return"),
            ("break", inner.unit),
            ("continue", inner.unit),
        )
        body = self.block(
            replace(inner, counters=(*context.counters, counter), jumps=jumps)
        )

        def run(items: list[Item]) -> None:
            for item, trips in [(it, count.of(it)) for it in items]:
                item.values[counter] = trips
            while active := [it for it in items if it.values[counter] and not it.jump]:
                body.run(active)
                land(active, "continue")
                for item in active:
                    item.values[counter] -= 1
            land(items, "break")

        return Statement(
            f"for (uint32_t {counter} = {count.text}; {counter}; --{counter}) {body.text}",
            run,
        )

    def call(self, context: Context) -> Statement:
        inner = self.inside(context)
        body = self.block(replace(inner, jumps=(("return", inner.unit),)))

        def run(items: list[Item]) -> None:
            body.run(items)
            land(items, "return")

        attribute = self.random.choice(["", "__attribute__((noinline)) "])
        return Statement(f"[&]() {attribute}{body.text}();", run)

    def jump(self, context: Context) -> Statement:
        if not context.jumps:
            return self.compute(context)
        jump, unit = self.random.choice(context.jumps)
        if unit > context.unit or self.random.random() < 0.3:
            # It is never made, but the compiler cannot know that.
            return Statement(
                f"if (zeros[{self.value().text} % {ITEMS}]) {jump};", lambda _: None
            )
        condition = self.choice(context, context.unit, 4)

        def make(item: Item) -> None:
            item.jump = "" if condition.of(item) else jump

        return Statement(f"if ({condition.text} == 0) {jump};", each(make))

    def block(self, context: Context) -> Statement:
        kinds = [
            self.compute,
            self.atomic,
            self.jump,
            self.group_operation,
            self.group_operation,
        ]
        if self.random.random() > context.depth / 3:
            kinds += [self.branch, self.loop, self.loop, self.call, self.ballot_group]
        count = self.random.randint(1, 3) if context.depth else 7
        parts = [self.random.choice(kinds)(context) for _ in range(count)]

        def run(items: list[Item]) -> None:
            for part in parts:
                part.run([it for it in items if not it.jump])

        return Statement("{\n" + "\n".join(it.text for it in parts) + "\n}", run)


def case(seed: int) -> str:
    kernel = Kernel(seed)
    body, counters = kernel.block(Context(GROUP_SIZE)), [0] * COUNTERS
    items = [
        Item(id, counters, {name: mix(id * 8 + i) for i, name in enumerate(VARIABLES)})
        for id in range(ITEMS)
    ]
    body.run(items)
    results = [item.values[name] for item in items for name in VARIABLES] + counters
    checksum = functools.reduce(lambda total, it: mix(total + it), results, 0)
    return f"GENERATED({seed}, {kernel.width}, {checksum}u, {body.text})\n"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    print(
        '#include "generated.hpp"\n', *map(case, range(first, first + count)), sep="\n"
    )
