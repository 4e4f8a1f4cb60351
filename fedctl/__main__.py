"""The process: what has to happen before the first import and after the last line of output."""

import gc
import importlib.util
import sys

# Imports make long-lived objects only, so the collector's usual pace spends a tenth of a short command in vain.
# At this pace an `init` ends before the first collection.
_OBJECTS_BETWEEN_COLLECTIONS = 150_000

# Their `__init__` files only import their own modules, and with them OAuth and other libraries that no command uses.
# That is a sixth of a short command. A program that calls fedctl.api gets the packages as they are.
_PACKAGES_WITHOUT_INIT = ("kubernetes", "kubernetes.utils")


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for name in _PACKAGES_WITHOUT_INIT:
        if spec := importlib.util.find_spec(name):
            sys.modules.setdefault(name, importlib.util.module_from_spec(spec))
    from fedctl.cli.main import run

    try:
        run()
    finally:
        # Spares the interpreter a last walk through every object.
        gc.freeze()


if __name__ == "__main__":
    main()
