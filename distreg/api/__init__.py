"""The classes and functions that users call, each a thin front for the packages below it."""
