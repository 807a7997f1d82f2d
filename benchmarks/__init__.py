"""Speed, memory and accuracy: `suite` tracks ours with asv, and `compare` runs the peers beside us."""
