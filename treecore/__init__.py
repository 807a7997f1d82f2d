"""Compiled kernels. Not public: import `treecore_py`."""
