"""`digits serve` against other model servers: in turn, on the same core, with the same weights."""
