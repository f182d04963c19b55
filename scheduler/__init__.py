"""All that a placement rests on: the ledger, hosts, aggregates, filters and weighers."""
