"""The state engine as the agent runs it: if the agent dies, it stops as on SIGTERM."""

import os
import signal
import threading

from state_engine import cli


def _end_with_agent(main_thread: int) -> None:
    os.read(0, 1)  # The agent holds the other end of standard input, and never writes.
    signal.pthread_kill(main_thread, signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_end_with_agent, args=(threading.get_ident(),), daemon=True).start()
    raise SystemExit(cli.main())
