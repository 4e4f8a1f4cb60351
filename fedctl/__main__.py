"""The process: what has to happen before the first import and after the last line of output."""

import gc
import importlib.util
import sys

# Imports make long-lived objects only, so the collector's usual pace spends a tenth of a short command in vain.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def _spare_unused_parts_of(package: str) -> None:
    """Register it without running its `__init__`. Each part can still be imported by name."""
    if package not in sys.modules and (spec := importlib.util.find_spec(package)):
        sys.modules[package] = importlib.util.module_from_spec(spec)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # It would load an OAuth client and more, for a fifth of a second. A library's user keeps the whole package.
    _spare_unused_parts_of("kubernetes")
    from fedctl.cli.main import run

    try:
        run()
    finally:
        # Spares the interpreter a last walk through every object.
        gc.freeze()


if __name__ == "__main__":
    main()
