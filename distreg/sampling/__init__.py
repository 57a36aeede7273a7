"""Start values, geometry, nutpie and diagnostics."""
