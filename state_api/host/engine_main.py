"""The process of one call of the state engine. If the agent dies, it stops as on SIGTERM."""

import gc
import os
import signal
import sys
import threading


def _end_with_agent(main_thread: int) -> None:
    os.read(0, 1)  # The agent holds the other end of standard input, and never writes.
    signal.pthread_kill(main_thread, signal.SIGTERM)


def main() -> None:
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    from state_api.host.engine_call import Agent, perform

    agent = Agent(int(sys.argv[1]))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_end_with_agent, args=(threading.get_ident(),), daemon=True).start()
    perform(agent)
    sys.stderr.flush()
    os._exit(0)  # Nothing is left that the end of the process does not free faster.


if __name__ == "__main__":
    main()
