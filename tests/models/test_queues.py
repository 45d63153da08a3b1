import asyncio
import random
from collections import Counter

import pytest

from models.queues import FairQueue, Overloaded


def test_a_party_with_a_long_line_does_not_keep_a_newcomer_waiting():
    async def scenario():
        queue, order = FairQueue("test", width=1, share=1, seconds=60), []

        async def work(queue_key):
            async with queue.turn(queue_key):
                order.append(queue_key)
                await asyncio.sleep(0)

        await asyncio.gather(*map(work, "aaaab"))
        return "".join(order)

    assert asyncio.run(scenario()) == "abaaa"


def test_a_wait_that_is_too_long_is_overload():
    async def scenario():
        queue = FairQueue("test", width=2, share=1, seconds=0.01)
        async with queue.turn("a"), queue.turn("b"), queue.turn("a"):
            pass

    with pytest.raises(Overloaded):
        asyncio.run(scenario())


@pytest.mark.parametrize("seed", range(5))
def test_no_bound_is_passed_and_no_place_is_lost_whoever_is_cancelled(seed):
    async def scenario():
        queue, draw = FairQueue("test", width=3, share=2, seconds=60), random.Random(seed)
        running, seen = Counter(), set()

        async def work(queue_key):
            async with queue.turn(queue_key):
                running[queue_key] += 1
                seen.add((running[queue_key], running.total()))
                try:
                    for _ in range(draw.randrange(4)):
                        await asyncio.sleep(0)
                finally:
                    running[queue_key] -= 1

        tasks = [asyncio.create_task(work(draw.choice("abc"))) for _ in range(200)]
        for task in draw.sample(tasks, 100):
            await asyncio.sleep(0)
            task.cancel()
        await asyncio.wait(tasks, timeout=10)
        async with asyncio.timeout(10), queue.turn("a"), queue.turn("a"), queue.turn("b"):
            return max(own for own, _ in seen), max(total for _, total in seen)

    assert asyncio.run(scenario()) == (2, 3)
