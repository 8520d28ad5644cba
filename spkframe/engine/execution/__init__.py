"""What the driver is handed: shards, the cache and the workers."""
