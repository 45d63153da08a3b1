"""Measurements, each beside a peer in the same run. See docs/changing/performance.md."""
