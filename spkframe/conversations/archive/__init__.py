"""Many recordings' turns and voices in one file, with one label for each person."""
