"""What `index` does: knowing each input, telling who speaks in it, and storing that."""
