"""What the driver is handed: the store and the workers, with cache keys, shards and decoding."""
