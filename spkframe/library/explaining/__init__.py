"""Why a recording got its answer."""
