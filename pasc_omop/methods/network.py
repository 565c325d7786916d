"""What the coordinator asks, and the least that it needs from whoever carries the questions."""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from pasc_omop.methods.threads import small_matrices

Arrays: TypeAlias = Mapping[str, NDArray[np.floating[Any]]]
Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class Request:
    """A named statistic of one cohort, with its arguments as plain float arrays."""

    cohort: str
    statistic: str
    arrays: Arrays


class Network(Protocol):
    """Any way to put requests to all sites."""

    def ask(self, requests: Sequence[Request]) -> Sequence[Arrays]:
        """Spend one round: return each request's answer, added over the sites name by name."""


# A computation that yields one round's requests, is sent their totals, and returns its result.
Conversation: TypeAlias = Generator[Sequence[Request], Sequence[Arrays], Result]


def together(conversations: Sequence[Conversation[Result]]) -> Conversation[list[Result]]:
    """Let several conversations share rounds, so that they take as many as the longest."""
    results: dict[int, Result] = {}
    waiting: dict[int, Sequence[Request]] = {}

    def advance(index: int, totals: Sequence[Arrays] | None) -> None:
        conversation = conversations[index]
        try:
            waiting[index] = next(conversation) if totals is None else conversation.send(totals)
        except StopIteration as end:
            waiting.pop(index, None)
            results[index] = end.value

    for index in range(len(conversations)):
        advance(index, None)
    while waiting:
        answers = iter((yield [request for asked in waiting.values() for request in asked]))
        for index, asked in list(waiting.items()):
            advance(index, [next(answers) for _ in asked])
    return [results[index] for index in range(len(conversations))]


@small_matrices()
def converse(conversation: Conversation[Result], network: Network) -> Result:
    """Put a conversation's rounds to the network, and return its result."""
    totals: Sequence[Arrays] | None = None
    while True:
        try:
            requests = next(conversation) if totals is None else conversation.send(totals)
        except StopIteration as end:
            result: Result = end.value
            return result
        totals = network.ask(requests)


def add_up(answers: Sequence[Arrays]) -> Arrays:
    """Add answers to one request, name by name."""
    first, *others = answers
    return {name: sum((other[name] for other in others), start=first[name]) for name in first}
