"""Statistical tests that take tidy DataFrames and return tidy tables.

Each name loads when it is first used, from the module that `__init__.pyi` gives for it.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
