"""How much work goes in one message, so that it meets its deadline on any model."""

import time

_SLOWEST_SECONDS_AN_IMAGE = 0.06  # the slowest feature map, on one slow core
_SECONDS_A_MESSAGE = 1.0
_SECONDS_A_FIRST_MESSAGE = 7.5  # within what a worker queues
_TRUSTED_SECONDS = 2.0
_TICK = time.get_clock_info("monotonic").resolution  # 16 ms on Windows


class Pace:
    """What a client has learnt of one model's speed. A slower model can take over its name at any
    time, so that lasts only while replies keep coming from the same version."""

    is_known: bool
    seconds_an_image: float

    def __init__(self) -> None:
        self._version, self._heard_at = "", 0.0
        self.forget()

    def seconds_a_message(self, timeout: float, width: int) -> float:
        """The first message goes alone. Later, those under way share half of the deadline."""
        if self.is_known:
            return min(_SECONDS_A_MESSAGE, timeout / 2 / width)
        return min(_SECONDS_A_FIRST_MESSAGE, timeout / 4)

    def learn(self, version: str, images: int, sent_at: float, timeout: float) -> None:
        """Keeps the best pace unless a reply is late: a round trip makes a small message look
        slow, and to follow that would shrink the messages without end."""
        self._heard_at = time.monotonic()
        seconds = max(self._heard_at - sent_at, _TICK)
        is_new = not self.is_known or version != self._version
        if is_new or seconds / images < self.seconds_an_image or seconds > timeout / 4:
            self.seconds_an_image, self.is_known, self._version = seconds / images, True, version

    def forget(self) -> None:
        self.is_known, self.seconds_an_image = False, _SLOWEST_SECONDS_AN_IMAGE

    def forget_if_old(self) -> None:
        if time.monotonic() > self._heard_at + _TRUSTED_SECONDS:
            self.forget()
