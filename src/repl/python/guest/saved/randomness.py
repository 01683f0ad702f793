"""The invoke's states of `random` and `numpy.random`.

A restored module is not imported again by a turn, so no turn's seed would reach it, and a replay would diverge.
"""

import random
import sys
from typing import Any

from ..state import current


def random_states() -> tuple[Any, Any] | None:
    """As plain data, which loads without numpy."""
    realm = current.realm
    numpy_state = realm.numpy_random and realm.numpy_random.state["state"]
    if numpy_state:
        numpy_state = {"key": numpy_state["key"].tolist(), "pos": numpy_state["pos"]}
    return (realm.random_state, numpy_state) if realm.random_state or numpy_state else None


def set_random_states(state: Any, numpy_state: Any) -> None:
    realm = current.realm
    if state:
        random.setstate(state)
        realm.random_state = state
    if numpy_state and (numpy_random := sys.modules.get("numpy.random")):
        realm.numpy_random = realm.numpy_random or numpy_random.MT19937(0)
        realm.numpy_random.state = {"bit_generator": "MT19937", "state": numpy_state}
