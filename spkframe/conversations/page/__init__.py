"""The web page of a recording: what it shows, what it plays, and the file that holds both."""
