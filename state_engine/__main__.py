"""The process `rackwright-call`, which is also `python -m state_engine`."""

import gc


def run() -> int:
    # Imports make many objects and no garbage, and the end of the process frees all. Searching for garbage
    # at those times is a tenth of a short run.
    gc.set_threshold(100_000)
    from state_engine.cli import main

    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
