"""From features to an outcome. Each part's graph stands beside its fitting."""
