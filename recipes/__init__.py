"""The bundled recipes, as a package so that an installed wheel finds them by name."""
