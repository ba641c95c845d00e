"""Human learning tasks as Gymnasium environments, agents, and fast hierarchical fits.

Importing this package registers the environments. Every other name loads when it is first used,
from the module that `__init__.pyi` gives for it.
"""

import lazy_loader

import choicegym.envs  # noqa: F401
from choicegym.support.caches import stand_in_for_home as _stand_in_for_home
from choicegym.support.imports import collector_paused as _collector_paused

_stand_in_for_home()

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = _collector_paused()(__getattr__)
