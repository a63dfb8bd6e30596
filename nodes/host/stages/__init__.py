"""What acts on a run, in order: choose, settle, place or weight, nurse."""
