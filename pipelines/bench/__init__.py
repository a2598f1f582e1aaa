"""`make bench`: svmlab beside its peers. docs/speed.md has the method."""
