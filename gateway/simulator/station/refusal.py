"""Business failures. The real platform's codes are not known, so all of these share one."""


class Refusal(Exception):
    """Becomes a failure envelope whose `msg` is the exception's text."""

    code = 50000


class Unauthorised(Refusal):
    """The credentials were not accepted."""


class Invalid(Refusal):
    """A field is missing or unusable."""


class WrongState(Refusal):
    """The command does not apply to its target as that now stands."""


class NotFound(Refusal):
    def __init__(self, kind: str, code: str) -> None:
        super().__init__(f"{kind} {code} does not exist")


class Offline(Refusal):
    def __init__(self, code: str) -> None:
        super().__init__(f"robot {code} is offline")
