"""What a change would do to each workload. Every command that can move or delete one asks here, and nowhere else.

A `Proposal` says what is to change. `placing` works out the `Shift` of each object, `sight` reads what the members
really have, and `losses` sets one against the other. Nothing in this package writes.
"""
