"""Speed, memory and accuracy: `suite` tracks ours with asv, and `compare` runs the peers beside us.

`compare` has no __init__.py, so that asv does not import it, or the peers with it.
"""
