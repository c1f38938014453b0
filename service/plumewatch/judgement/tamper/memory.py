"""What a tamper check has learnt and seen, as the bytes that the hub keeps for the next one."""

import contextlib
import math
import struct
import zlib
from dataclasses import dataclass

import numpy as np

from plumewatch.judgement.tamper.history import LookVerdict
from plumewatch.judgement.tamper.kinds import TamperKind
from plumewatch.judgement.tamper.signature import CELLS, LAYOUT, SceneSignature

_MARK = b"view2"
# Whether it is accepted and settled, and the number of verdicts. Those follow, then the signature.
_HEAD = struct.Struct("<??H")
# Stored by position, so a new kind goes last in `TamperKind`.
_VERDICTS = [LookVerdict(kind, sure) for kind in (None, *TamperKind) for sure in (True, False)]
_EDGES_END = 3 + 2 * math.prod(LAYOUT)


@dataclass(frozen=True)
class Memory:
    """The state of a tamper check that outlasts a restart."""

    usual: SceneSignature | None = None
    is_accepted: bool = False
    """Whether somebody has said that the view to be learnt is right, even if partly blank."""
    is_settled: bool = False
    """Whether the usual view has been seen to hold still, which a cloudy sky does not."""
    verdicts: tuple[LookVerdict, ...] = ()

    @classmethod
    def from_bytes(cls, data: bytes) -> "Memory":
        """Read `to_bytes`, or an earlier release's bare signature. Damage gives an empty memory."""
        with contextlib.suppress(ValueError, IndexError, struct.error, zlib.error):
            if not data.startswith(_MARK):
                return cls(usual, is_settled=True) if (usual := _read_signature(data)) else cls()
            body = zlib.decompress(data.removeprefix(_MARK))
            is_accepted, is_settled, count = _HEAD.unpack_from(body)
            codes, rest = body[_HEAD.size :][:count], body[_HEAD.size + count :]
            verdicts = tuple(_VERDICTS[code] for code in codes)
            return cls(_read_signature(rest), is_accepted, is_settled, verdicts)
        return cls()

    def to_bytes(self) -> bytes:
        body = _HEAD.pack(self.is_accepted, self.is_settled, len(self.verdicts))
        body += bytes(map(_VERDICTS.index, self.verdicts))
        if usual := self.usual:
            parts = [usual.sharpness, usual.detail, usual.brightness], usual.edges, usual.cells
            body += b"".join(np.asarray(p, "<f4").tobytes() for p in parts if p is not None)
        # For its checksum alone: the numbers hardly shrink.
        return _MARK + zlib.compress(body, 0)


def _read_signature(data: bytes) -> SceneSignature | None:
    values = np.frombuffer(data, "<f4")
    if not values.size or not np.isfinite(values).all() or not values[:2].all():
        return None
    edges, rest = values[3:_EDGES_END].reshape(2, *LAYOUT[::-1]), values[_EDGES_END:]
    cells = rest.reshape(2, *CELLS[::-1]) if rest.size else None
    sharpness, detail, brightness = values[:3].tolist()
    return SceneSignature(edges, sharpness, detail, brightness, cells)
