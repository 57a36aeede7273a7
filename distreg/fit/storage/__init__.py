"""A fit as one netCDF file. Nothing in the file is ever run, and nothing is learned anew from it."""
