"""Adding recordings to a library, correcting and removing them, and enrolling them all again."""
