"""Which system a library or a `Recognizer` gets."""
