"""The nodes: one file each, with its schema and a thin execute."""
