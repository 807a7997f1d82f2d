"""The flat form of a fitted model, which prediction, review, export and storage all read."""
