"""Whether one tenant's work reaches the others. docs/performance.md has the method."""
