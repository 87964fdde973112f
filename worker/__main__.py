"""The process of the `pbv` command."""

import atexit
import gc
import sys


class _WithoutUnused:
    """No command uses these, but numba and pyarrow import them if they are installed, which is slow."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in ("pandas", "scipy"):
            raise ModuleNotFoundError(f"pbv runs without {name}", name=name)


def start() -> None:
    sys.meta_path.insert(0, _WithoutUnused())
    atexit.register(gc.freeze)  # or the last collections would walk all of numba
    from worker.cli import main

    main()


if __name__ == "__main__":
    start()
