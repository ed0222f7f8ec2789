"""The machine of Ananyi's thesis: its instructions, its microprogram and its place on the bus."""
