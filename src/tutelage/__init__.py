"""Teacher–student learning dynamics: exact theory beside fast finite-size simulation."""

import lazy_loader

# Each name in __init__.pyi is imported on first use, so `tutelage --help` loads no numerics.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
