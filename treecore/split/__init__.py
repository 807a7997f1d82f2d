"""Split search: the one scan, and the splitter that feeds it any target and any key."""
