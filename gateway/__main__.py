"""The entry point of `station-gateway` and `python -m gateway`."""

import atexit
import gc
import signal
import sys


def spare_collections() -> None:
    """Collect garbage seldom, and not at exit. That is a third of a short command's time."""
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)


def main() -> None:
    if sys.argv[1:2] == ["serve"]:  # A reload must not kill a gateway that is still starting, so it waits.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    spare_collections()
    from gateway import cli

    cli.main()


if __name__ == "__main__":
    main()
