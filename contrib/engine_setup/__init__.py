"""What contrib/setup-engines does: a module for each engine plans a change to one file."""
