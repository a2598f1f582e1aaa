"""`make bench`: svmlab beside its peers, one process for each tool. docs/speed.md has the method."""
