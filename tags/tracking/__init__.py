"""Segment's tracking protocol: `track` and `identify`, as its clients send them."""
