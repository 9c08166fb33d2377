"""Business questions as standing queries: does an agent that applies only deltas hold the right answers?"""
