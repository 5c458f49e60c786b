"""The entry point of `station-gateway` and `python -m gateway`."""

import atexit
import gc


def spare_collections() -> None:
    """Collect garbage seldom, and not at exit. That is a third of a short command's time."""
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)


def main() -> None:
    spare_collections()
    from gateway import cli

    cli.main()


if __name__ == "__main__":
    main()
