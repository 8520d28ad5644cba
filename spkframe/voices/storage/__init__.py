"""The files that hold people: libraries and archives."""
