"""The code of contrib/setup-engines.  Each engine's module plans a change to one file."""
