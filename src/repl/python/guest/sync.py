"""Sends the changes to replicas to the host, and takes in the host's."""

from collections.abc import Iterable, Sequence
from typing import Any

from .channel import DECODERS, decode, membrane, request
from .encoding import Encoder, ask
from .replicas import MISSING, Patch, Replica, apply_patch, diff, merge, shadow_of
from .state import current

CONFLICT = (
    "Two calls, or a call and your own code, changed the same data at the same time, and only the changes of one were "
    "kept. Await each such call before you go on, or have it return what it finds."
)


def _record_key(key: object) -> str:
    if not isinstance(key, str | int) or isinstance(key, bool):
        raise TypeError(f"A dict that had only strings for keys when you stored it cannot take the key {key!r}.")
    return str(key)


def _values_of(patches: dict[int, Patch]) -> list[Any]:
    values = []
    for number, (removed, entries, length) in patches.items():
        if current.realm.replicas.by_number[number].is_record:
            removed = [str(key) for key in removed]
            entries = [part if at % 2 else _record_key(part) for at, part in enumerate(entries)]
        values += [number, length, len(removed), len(entries), *removed, *entries]
    return values


def _can_cross(number: int, patch: Patch) -> bool:
    """If not, the object is no longer a replica, so that it does not fail every later call and can be stored anew."""
    replicas = current.realm.replicas
    try:
        Encoder().encode(_values_of({number: patch}))
    except (TypeError, ValueError) as error:
        replicas.refusal = replicas.refusal or TypeError(f"{error} What you stored lacks this change: store it again.")
        data = replicas.drop(number)
        # A replica that holds it sends it anew by itself.
        for shadow in (replica.shadow for replica in replicas.by_number.values() if type(replica.shadow) is not set):
            for key in [
                key for key, value in (shadow.items() if type(shadow) is dict else enumerate(shadow)) if value is data
            ]:
                shadow[key] = MISSING
        return False
    return True


def _send(patches: dict[int, Patch]) -> None:
    if not patches:
        return
    replicas, encoder = current.realm.replicas, Encoder()
    try:
        wires = encoder.encode(_values_of(patches))
    except (TypeError, ValueError):
        _send({number: patch for number, patch in patches.items() if _can_cross(number, patch)})
        return

    def on_accepted() -> None:
        for number, patch in patches.items():
            apply_patch(replicas.by_number[number].shadow, patch)

    errors = request("patch", wires, encoder.nodes, encoder.sources, on_accepted)
    replicas.refusal = replicas.refusal or next(iter(errors), None)


def sync_quietly(*, force: bool = False) -> None:
    """Sends the agent's changes, as far as the credit allows. A refusal is kept for the next `sync`."""
    if current.realm.replicas.by_number:
        _send(current.realm.replicas.changes(force=force))


def _raise_refusal() -> None:
    replicas = current.realm.replicas
    refusal, replicas.refusal = replicas.refusal, None
    if refusal:
        raise refusal


def sync(only: Iterable[int] | None = None) -> None:
    """Called before the user's code runs. With `only`, just those replicas and what is in them are compared."""
    if only is None:
        sync_quietly()
    else:
        _send(current.realm.replicas.changes_from(only))
    _raise_refusal()


def sync_fully() -> bool:
    """Returns whether some changes were found too late."""
    sync_quietly(force=True)
    found_late = current.realm.replicas.end_turn()
    _raise_refusal()
    return found_late


def prepare_to_prune() -> None:
    """Sends all changes, and takes the replicas out of the proxies' caches."""
    sync_quietly(force=True)
    current.epoch += 1
    for link in list(current.realm.links.values()):
        link.cache = None


def _decode_patch(wire: list[Any], before: Any) -> Patch:
    current.realm.replicas.elements = before
    patch = Patch([decode(key) for key in wire[0]], [decode(part) for part in wire[1]], wire[2])
    current.realm.replicas.elements = ()
    return patch


def _take_patch(data: Any, shadow: Any, wire: list[Any], *, last_write_wins: bool) -> None:
    patch = _decode_patch(wire, shadow)
    if last_write_wins and (patch.length is None or len(data) == len(shadow) <= patch.length):
        apply_patch(data, patch)
    elif not merge(data, shadow, patch):
        current.realm.replicas.refusal = current.realm.replicas.refusal or RuntimeError(CONFLICT)
    apply_patch(shadow, patch)


def _end_call(sent: Sequence[Any], adopted: list[Any], changed: list[Any]) -> None:
    replicas = current.realm.replicas
    for position, number in adopted:
        data, kind, shadow = sent[position]
        replicas.add(number, Replica(data, shadow, is_record=kind == "object"))
    replicas.arguments = sent
    for position, wire in changed:
        data, _, shadow = sent[position]
        _take_patch(data, shadow, wire, last_write_wins=False)
    replicas.arguments = ()


def _apply_update(kind: str, subject: Any, details: list[Any], sent: Sequence[Any]) -> None:
    replicas = current.realm.replicas
    if kind == "stored":
        for number, (data, node_kind, shadow) in zip(subject, sent, strict=True):
            if number is not None:
                replicas.add(number, Replica(data, shadow, is_record=node_kind == "object"))
    elif kind == "pending":
        replicas.pending_calls[subject] = sent
    elif kind == "called":
        if originals := replicas.pending_calls.pop(subject, None) if subject else sent:
            _end_call(originals, *details)
    elif (replica := replicas.by_number.get(subject)) and kind == "patch":
        _take_patch(replica.data, replica.shadow, details[0], last_write_wins=True)
    elif replica:
        replica.shadow.clear()
        apply_patch(replica.shadow, _decode_patch(details[0], ()))
        if patch := diff(shadow_of(replica.data), replica.shadow):
            apply_patch(replica.data, patch)


def apply_updates(versioned: list[Any], sent: Sequence[Any]) -> None:
    """`sent` is `Encoder.sources` of the request that these updates came with."""
    replicas = current.realm.replicas
    version, updates = versioned
    replicas.has_missed_updates |= version != replicas.version + 1
    for kind, subject, *details in updates:
        _apply_update(kind, subject, details, sent)
    replicas.version = version


def recover() -> None:
    """Asks for the contents of all replicas, if code was stopped before it had taken in some updates."""
    replicas = current.realm.replicas
    if replicas.has_missed_updates:
        sync_quietly(force=True)
        request("resend", ["", ",".join(map(str, replicas.by_number))])
        replicas.has_missed_updates = False


def _read_replica(wire: list[Any]) -> Any:
    replica = current.realm.replicas.by_number.get(wire[1])
    return replica.data if replica else ask("forgetReplica", wire[1])


membrane.sync, membrane.prepare_to_prune, membrane.apply_updates = sync, prepare_to_prune, apply_updates
DECODERS.update(
    replica=_read_replica,
    argument=lambda wire: current.realm.replicas.arguments[wire[1]][0],
    element=lambda wire: current.realm.replicas.elements[wire[1]],
)
