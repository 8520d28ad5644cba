"""Who speaks when: the driver's frontend, between a segmenter and a clusterer."""
