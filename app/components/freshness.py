"""Keeping opened datasets between clicks, and noticing when their files change."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import streamlit as st

from components import jobs
from reid_engine.data.records import Dataset

Value = TypeVar("Value")


@dataclass(frozen=True)
class Opened(Generic[Value]):
    value: Value
    datasets: Sequence[Dataset]
    listings: list[str]
    revisions: list[str]


def kept(kind: str, key: Hashable, work: Callable[[], tuple[Value, Sequence[Dataset]]]) -> Opened[Value]:
    """`work` gives a value and the datasets behind it. It runs again once a file of theirs is added or removed."""

    def opened() -> Opened[Value]:
        value, datasets = work()
        return Opened(value, datasets, [each.listing() for each in datasets], [each.revision() for each in datasets])

    found = jobs.run(kind, key, opened, keep=8)
    if found.listings != [dataset.listing() for dataset in found.datasets]:
        jobs.forget(kind, key)
        found = jobs.run(kind, key, opened, keep=8)
    st.session_state.setdefault("unchecked", {})[kind, key] = found
    return found


def redraw_if_changed() -> None:
    """Only a look at every file finds one that was overwritten. That is slow, so it comes after the page is drawn."""
    unchecked: dict[tuple[str, Hashable], Opened[Any]] = st.session_state.pop("unchecked", {})
    changed = [name for name, each in unchecked.items() if each.revisions != [d.revision() for d in each.datasets]]
    for name in changed:
        jobs.forget(*name)
    if changed:
        st.rerun()
