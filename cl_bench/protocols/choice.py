"""Which protocol a stream runs under."""

from ..data.streams import Stream
from .base import Protocol
from .discovery import Discovery
from .drift import Drift
from .online import Online

PROTOCOLS = (Drift, Online, Discovery, Protocol)


def protocol_of(stream: Stream) -> type[Protocol]:
    return next(protocol for protocol in PROTOCOLS if protocol.applies_to(stream))
