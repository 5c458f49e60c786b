"""What can go wrong with a server. No error's text holds a message body or a credential."""


class RocketMQError(Exception):
    """The base of the errors below."""


class Unavailable(RocketMQError):
    """The server is unreachable, silent or busy, which time may cure."""


class NoTopic(Unavailable):
    """No broker offers the topic: nothing has been published yet, or its broker is down."""


class Garbled(RocketMQError):
    """What arrived is not the remoting protocol."""


class Refused(RocketMQError):
    """The server understood and said no."""
