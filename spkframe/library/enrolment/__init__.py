"""Adding recordings to a library, correcting them, and enrolling them all again."""
