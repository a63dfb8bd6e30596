"""Which noun phrases name objects: the automatic reading."""
