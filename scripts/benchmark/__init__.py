"""Times trainer beside its peers. See __main__.py."""
