"""How much work goes in one message, so that it meets its deadline on any model."""

_SLOWEST_SECONDS_AN_IMAGE = 0.06  # the slowest feature map, on one slow core
_SECONDS_A_MESSAGE = 1.0
_SECONDS_A_FIRST_MESSAGE = 7.5  # within what a worker queues


class Pace:
    """What a client has learnt of one model's speed."""

    def __init__(self) -> None:
        self.is_known = False
        self.seconds_an_image = _SLOWEST_SECONDS_AN_IMAGE

    def seconds_a_message(self, timeout: float, width: int) -> float:
        """The first message goes alone. Later, those under way share half of the deadline."""
        if self.is_known:
            return min(_SECONDS_A_MESSAGE, timeout / 2 / width)
        return min(_SECONDS_A_FIRST_MESSAGE, timeout / 4)

    def learn(self, images: int, seconds: float, timeout: float) -> None:
        """Keeps the best pace unless a reply is late: a round trip makes a small message look
        slow, and to follow that would shrink the messages without end."""
        pace = seconds / images
        if pace < self.seconds_an_image or seconds > timeout / 4 or not self.is_known:
            self.seconds_an_image, self.is_known = pace, True

    def forget(self) -> None:
        """After a failure, as the name may now stand for a slower model."""
        self.is_known, self.seconds_an_image = False, _SLOWEST_SECONDS_AN_IMAGE
