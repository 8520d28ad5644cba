"""`review`: a page in the browser whose edits go straight into an archive or a file of turns."""
