"""A small trained text-to-image model on which success can be counted."""
