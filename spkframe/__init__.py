"""Speaker recognition: compare methods, write new ones, and see why a voice was matched."""
