"""The engine: changes in, series out. It knows no record and no cursor."""
