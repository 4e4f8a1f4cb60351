"""The process: what has to happen before the first import and after the last line of output."""

import gc

# Imports make long-lived objects only, so the collector's usual pace spends a tenth of a short command in vain.
# At this pace an `init` ends before the first collection.
_OBJECTS_BETWEEN_COLLECTIONS = 150_000


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    from fedctl.cli.main import run

    try:
        run()
    finally:
        # Spares the interpreter a last walk through every object.
        gc.freeze()


if __name__ == "__main__":
    main()
