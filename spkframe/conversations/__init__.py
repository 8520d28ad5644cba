"""Who speaks when in recordings: turns, their files and pictures, and clips sorted by voice."""
