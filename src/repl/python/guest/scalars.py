"""Host values that arrive as copies."""

from base64 import b64decode
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from .channel import DECODERS, decode
from .state import current

EPOCH = datetime.fromtimestamp(0, UTC)


class BigInt(int):
    """An int that goes back to the host as a bigint, so that `account.cents += 1` keeps the field's type."""

    __slots__ = ()


def _keeping_the_type(name: str) -> Callable[..., object]:
    operate = getattr(int, name)

    def method(*operands: int) -> object:
        result = operate(*operands)
        return BigInt(result) if type(result) is int else result

    return method


for _name in ("add", "sub", "mul", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    for _method in (f"__{_name}__", f"__r{_name}__"):
        setattr(BigInt, _method, _keeping_the_type(_method))
for _method in ("__neg__", "__abs__", "__invert__"):
    setattr(BigInt, _method, _keeping_the_type(_method))

DECODERS.update(
    number=lambda wire: float(wire[1]),
    bigint=lambda wire: BigInt(wire[1], 16),
    bytes=lambda wire: b64decode(wire[2]),
    date=lambda wire: EPOCH + timedelta(milliseconds=int(wire[1])),
    values=lambda wire: [decode(member) for member in wire[1]],
    tuple=lambda wire: tuple(decode(member) for member in wire[1]),
    own=lambda wire: current.realm.exported[wire[1]],
)
