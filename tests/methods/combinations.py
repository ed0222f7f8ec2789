"""Every method with every system of coordinates that it admits."""

METHODS = (
    *("binary-rl", "binary-lr", "naf", "wnaf", "sliding"),
    *("fixed", "fixed-window", "always-add", "unified", "ladder"),
)
COORDINATES = ("affine", "projective", "jacobian", "mixed", "chudnovsky")
PARTITIONS = ("software", "field", "point", "scalar")
REFUSED = [("ladder", "mixed"), *(("unified", name) for name in COORDINATES[1:])]
ADMITTED = [(m, c) for m in METHODS for c in COORDINATES if (m, c) not in REFUSED]
