"""Sends the changes to replicas to the host, and takes in the host's."""

from collections.abc import Iterable, Sequence
from typing import Any

from .channel import DECODERS, decode, membrane, request
from .encoding import Encoder, ask
from .replicas import Patch, Replica, apply_patch, diff, shadow_of
from .state import current


def _record_key(key: object) -> str:
    if not isinstance(key, str | int):
        raise TypeError("A dict that you stored when it had only strings for keys takes no others. Store it again.")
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
    """A value that cannot cross is reported once, so that it does not fail every later call."""
    replicas = current.realm.replicas
    replica = replicas.by_number[number]
    try:
        Encoder().encode(_values_of({number: patch}))
    except (TypeError, ValueError) as error:
        replicas.refusal = replicas.refusal or (None if replica.failed else error)
        replica.failed = True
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
            replicas.by_number[number].failed = False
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


def _decode_patch(wire: list[Any]) -> Patch:
    return Patch([decode(key) for key in wire[0]], [decode(part) for part in wire[1]], wire[2])


def _decode_shadow(like: Any, wire: list[Any]) -> Any:
    shadow = type(shadow_of(like))()
    apply_patch(shadow, _decode_patch(wire))
    return shadow


def _end_call(sent: Sequence[Any], numbers: list[int], adopted: list[Any], changed: list[Any]) -> None:
    replicas = current.realm.replicas
    replicas.arguments = sent
    for number, (position, contents) in zip(numbers, adopted, strict=True):
        data, kind = sent[position]
        replicas.add(number, Replica(data, _decode_shadow(data, contents), is_record=kind == "object"))
    for position, patch in changed:
        apply_patch(sent[position][0], _decode_patch(patch))
    replicas.arguments = ()


def _apply_update(kind: str, subject: Any, details: list[Any], sent: Sequence[Any]) -> None:
    replicas = current.realm.replicas
    if kind == "stored":
        for number, (data, node_kind) in zip(subject, sent, strict=True):
            if number is not None:
                replicas.add(number, Replica(data, shadow_of(data), is_record=node_kind == "object"))
    elif kind == "pending":
        replicas.pending_calls[subject] = sent
    elif kind == "called":
        if originals := replicas.pending_calls.pop(subject, None) if subject else sent:
            _end_call(originals, *details)
    elif (replica := replicas.by_number.get(subject)) and kind == "patch":
        patch = _decode_patch(details[0])
        apply_patch(replica.data, patch, max(len(replica.data) - len(replica.shadow), 0))
        apply_patch(replica.shadow, patch)
    elif replica:
        replica.shadow = _decode_shadow(replica.data, details[0])
        if patch := diff(shadow_of(replica.data), replica.shadow):
            apply_patch(replica.data, patch)


def apply_updates(versioned: list[Any], sent: Sequence[Any]) -> None:
    """`sent` holds the object and the kind of each node of the request that these updates came with."""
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


membrane.sync, membrane.sync_quietly, membrane.apply_updates = sync, sync_quietly, apply_updates
DECODERS.update(replica=_read_replica, argument=lambda wire: current.realm.replicas.arguments[wire[1]][0])
