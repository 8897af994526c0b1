"""Where things lie in a device's flash.

The firmware build runs this package too, so it needs only the standard library.
"""

from sign_update.layout.model import IMAGE_AREAS, Extent, Layout, SlotPair, area_name
from sign_update.layout.trailer import TRAILER_SIZE, Trailer

__all__ = ["IMAGE_AREAS", "TRAILER_SIZE", "Extent", "Layout", "SlotPair", "Trailer", "area_name"]
