"""Makes `python -m state_engine` the same as `rackwright-call`."""

from state_engine.cli import main

raise SystemExit(main())
