"""The stacked bars of the credits page."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from typing import NamedTuple

from services.credits.usage import Spending

COLOURS = 6  # As in the style sheet. Members past the last share it.


class Bar(NamedTuple):
    column: int
    spending: Spending
    colour: int
    top: float  # From 0 to 100, downwards.
    height: float


class UsageChart:
    def __init__(self, days: Sequence[date], spending: Sequence[Spending]) -> None:
        self.days, self._spending = days, spending
        by_member, by_day = Counter[str | None](), Counter[date | None]()
        for one in spending:
            by_member[one.user_id] += one.credits
            by_day[one.day] += one.credits
        self.totals = dict(by_member.most_common())
        self.colours = {
            user_id: min(place, COLOURS - 1) for place, user_id in enumerate(self.totals)
        }
        self.peak = max(by_day.values(), default=0)
        # The scale ends at a round number, whose half is round too.
        step = 2 * 10 ** max(0, len(str(self.peak // 2)) - 1)
        self.top = math.ceil(self.peak / step) * step

    def bars(self) -> Iterator[Bar]:
        columns: dict[date | None, int] = {day: column for column, day in enumerate(self.days)}
        filled = Counter[date | None]()
        for one in sorted(self._spending, key=lambda one: self.colours[one.user_id]):
            filled[one.day] += one.credits
            top, height = 100 - 100 * filled[one.day] / self.top, 100 * one.credits / self.top
            yield Bar(
                columns[one.day], one, self.colours[one.user_id], round(top, 2), round(height, 2)
            )
