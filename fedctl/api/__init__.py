"""fedctl for programs. docs/reference/python-api.md describes it.

Each function does what the command of its name does, prints nothing, and raises a FedctlError. `__init__.pyi` lists the
names. Each is imported on first use, so that a short command does not pay for the others.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
