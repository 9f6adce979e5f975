"""Word problems as small graphs of arithmetic, with several wordings for each step."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from random import Random

OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
}

_NAMES = (
    "Ada Ben Cleo Dev Elif Finn Gus Hana Ivan Jade Kofi Lena Milo Nia Omar Pia Quinn Rosa Sam "
    "Tara Uma Vic Wen Yara Zoe Ari Bea Cal Dina Eli"
)
# What is counted, what holds it, and two ways to lose some.
_THINGS = (
    ("apples", "baskets", "eats", "sells"),
    ("pencils", "boxes", "loses", "gives away"),
    ("stamps", "albums", "uses", "sells"),
    ("marbles", "jars", "loses", "gives away"),
    ("cookies", "tins", "eats", "sells"),
    ("books", "crates", "donates", "sells"),
    ("shells", "buckets", "drops", "gives away"),
    ("stickers", "packs", "uses", "gives away"),
    ("eggs", "cartons", "cooks", "breaks"),
    ("beads", "bags", "loses", "uses"),
    ("roses", "vases", "sells", "gives away"),
    ("coins", "pouches", "spends", "loses"),
    ("muffins", "trays", "eats", "sells"),
    ("nails", "tubs", "uses", "bends"),
    ("cards", "folders", "loses", "sells"),
    ("candles", "cases", "burns", "sells"),
)


@dataclass(frozen=True, slots=True)
class Result:
    """The value that an earlier step found."""

    step: int


@dataclass(frozen=True, slots=True)
class StoryStep:
    """One calculation, or one given number. Each wording has a gap `{}` for the working."""

    sign: str
    operands: tuple[int | Result, ...]
    wordings: tuple[str, ...]


@dataclass
class Story:
    """A problem while it is being written."""

    rng: Random
    thing: str
    holder: str
    losses: tuple[str, ...]
    names: list[str]
    sentences: list[str] = field(default_factory=list)
    steps: list[StoryStep] = field(default_factory=list)

    def tell(self, *wordings: str) -> None:
        self.sentences.append(self.rng.choice(wordings))

    def work(self, sign: str, operands: tuple[int | Result, ...], *wordings: str) -> Result:
        self.steps.append(StoryStep(sign, operands, wordings))
        return Result(len(self.steps) - 1)

    def count(self, name: str, sign: str, *operands: int | Result) -> Result:
        """A step that finds how many one person has."""
        return self.work(
            sign,
            operands,
            f"{name} has {{}} {self.thing}.",
            f"{name} owns {{}} {self.thing}.",
            f"For {name}, we count {{}} {self.thing}.",
            f"The number of {self.thing} for {name} is {{}}.",
        )


def write_story(rng: Random, difficulty: str) -> Story:
    """A problem of one (easy), three (medium) or five to six (hard) calculations."""
    thing, holder, *losses = rng.choice(_THINGS)
    story = Story(rng, thing, holder, tuple(losses), rng.sample(_NAMES.split(), 3))
    {"easy": _easy, "medium": _medium, "hard": _hard}[difficulty](story)
    return story


def _easy(story: Story) -> None:
    rng, thing, (name, other, _) = story.rng, story.thing, story.names
    a, b = rng.sample(range(2, 8), 2)
    kind = rng.choice(("together", "gain", "loss"))
    if kind == "loss":
        a += b
    story.tell(f"{name} has {a} {thing}.")
    if kind == "together":
        story.tell(f"{other} has {b} {thing}.")
        _total(story, story.count(name, "", a), story.count(other, "", b))
        return
    verb = rng.choice(story.losses if kind == "loss" else ("buys", "gets", "finds"))
    story.tell(f"{name} {verb} {b} {'of them' if kind == 'loss' else 'more'}.")
    story.tell(f"How many {thing} does {name} have now?")
    start = story.work(
        "", (a,), f"{name} starts with {{}} {thing}.", f"{name} begins with {{}} {thing}."
    )
    change = story.work(
        "", (b,), f"{name} {verb} {{}} {thing}.", f"We know that {name} {verb} {{}} {thing}."
    )
    story.work(
        "-" if kind == "loss" else "+",
        (start, change),
        f"Now {name} has {{}} {thing}.",
        f"{name} ends up with {{}} {thing}.",
        f"In the end {name} has {{}} {thing}.",
    )


def _medium(story: Story) -> None:
    first, second = _two_people(story, largest=9)
    story.rng.choice((_total, _total, _difference))(story, first, second)


def _hard(story: Story) -> None:
    rng, thing, (name, other, third) = story.rng, story.thing, story.names
    first, second = _two_people(story, largest=15)
    if rng.random() < 0.5:
        last = rng.choice(_HOLDINGS)(story, third, 15)
    else:
        times = rng.randint(2, 4)
        story.tell(f"{third} has {times} times as many {thing} as {name}.")
        last = story.count(third, "*", times, first)
    total = story.work(
        "+",
        (first, second, last),
        f"Together they have {{}} {thing}.",
        f"{name}, {other} and {third} have {{}} {thing}.",
        f"The three have {{}} {thing} in all.",
    )
    ending = rng.choice(("left", "sold", "both"))
    if ending != "sold":
        lost = rng.randint(3, 19)
        story.tell(f"They pool them and give {lost} away.", f"They give {lost} to a school.")
        total = story.work(
            "-", (total, lost), f"That leaves {{}} {thing}.", f"They are left with {{}} {thing}."
        )
    if ending == "left":
        story.tell(f"How many {thing} do they have left?", f"How many {thing} remain?")
        return
    price = rng.randint(2, 9)
    story.tell(
        f"They sell {'the rest' if ending == 'both' else 'them all'} for {price} dollars each."
    )
    story.tell("How many dollars do they earn?", "How many dollars does the sale bring?")
    story.work("*", (total, price), "They earn {} dollars.", "The sale brings {} dollars.")


def _two_people(story: Story, largest: int) -> tuple[Result, Result]:
    first, second = story.rng.sample(_HOLDINGS, 2)
    return first(story, story.names[0], largest), second(story, story.names[1], largest)


def _total(story: Story, first: Result, second: Result) -> None:
    thing, (name, other, _) = story.thing, story.names
    story.tell(f"How many {thing} do they have together?", f"How many {thing} do they have in all?")
    story.work(
        "+",
        (first, second),
        f"Together they have {{}} {thing}.",
        f"{name} and {other} have {{}} {thing}.",
        f"In all there are {{}} {thing}.",
    )


def _difference(story: Story, first: Result, second: Result) -> None:
    thing, (name, other, _) = story.thing, story.names
    story.tell(f"How many more {thing} does {name} have than {other}?")
    story.work(
        "-",
        (first, second),
        f"The difference is {{}} {thing}.",
        f"{name} has {{}} more {thing} than {other}.",
    )


def _packed(story: Story, name: str, largest: int) -> Result:
    holders, each = story.rng.randint(2, 9), story.rng.randint(3, largest)
    story.tell(
        f"{name} has {holders} {story.holder} with {each} {story.thing} in each.",
        f"{name} fills {holders} {story.holder} with {each} {story.thing} each.",
    )
    return story.count(name, "*", holders, each)


def _daily(story: Story, name: str, largest: int) -> Result:
    each, days = story.rng.randint(3, largest), story.rng.randint(2, 7)
    verb = story.rng.choice(("collects", "buys", "gets"))
    story.tell(f"{name} {verb} {each} {story.thing} a day for {days} days.")
    return story.count(name, "*", each, days)


def _gained(story: Story, name: str, largest: int) -> Result:
    had, more = story.rng.randint(5, 4 * largest), story.rng.randint(3, 2 * largest)
    verb = story.rng.choice(("buys", "finds", "wins"))
    story.tell(f"{name} starts with {had} {story.thing} and {verb} {more} more.")
    return story.count(name, "+", had, more)


def _lost(story: Story, name: str, largest: int) -> Result:
    left, lost = story.rng.randint(5, 4 * largest), story.rng.randint(2, largest)
    verb = story.rng.choice(story.losses)
    story.tell(f"{name} starts with {left + lost} {story.thing} and {verb} {lost}.")
    return story.count(name, "-", left + lost, lost)


def _shared(story: Story, name: str, largest: int) -> Result:
    share, parts = story.rng.randint(4, 2 * largest), story.rng.randint(2, 6)
    story.tell(f"{name} gets one of {parts} equal shares of {share * parts} {story.thing}.")
    return story.count(name, "/", share * parts, parts)


_HOLDINGS = (_packed, _daily, _gained, _lost, _shared)
