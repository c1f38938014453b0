"""Checks and timings of the GPU paths, with no network. `make bundle` packs them too.

So they import only Plumewatch, its dependencies, and the modules in `bundle.gpu_check.SUPPORT`.
"""
