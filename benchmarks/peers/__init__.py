"""The servers that `digits serve` races against.

Each runs in an environment of its own, imports nothing from `app`, and leaves all of its work to
`answers.respond`, so that they differ only in how they serve.
"""
