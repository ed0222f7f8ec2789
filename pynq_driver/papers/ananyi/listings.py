"""The two programs of the thesis's section 4.3.4, in Jacobian coordinates."""

DOUBLING = """
    MULT Z1, Z1, T1
    SUB  X1, T1, T2
    ADD  X1, T1, T1
    MULT T1, T2, T2
    ADD  T2, T2, T3
    ADD  T3, T2, T2
    ADD  Y1, Y1, Y3
    MULT Y3, Z1, Z3
    MULT Y3, Y3, Y3
    MULT Y3, X1, T3
    MULT Y3, Y3, Y3
    MULT Y3, T4, Y3
    MULT T2, T2, X3
    ADD  T3, T3, T1
    SUB  X3, T1, X3
    SUB  T3, X3, T1
    MULT T1, T2, T1
    SUB  T1, Y3, Y3
"""
"""(X3, Y3, Z3) = 2 (X1, Y1, Z1). T4 must hold 1/2 mod p, which the thesis does not say."""

ADDITION = """
    MULT Z1, Z1, T1
    MULT T1, Z1, T2
    MULT T1, X2, T1
    MULT T2, Y2, T2
    SUB  T1, X1, T1
    SUB  T2, Y1, T2
    MULT Z1, T1, Z3
    MULT T1, T1, T3
    MULT T1, T3, T4
    MULT T3, X1, T3
    ADD  T3, T3, T1
    MULT T2, T2, X3
    SUB  X3, T1, X3
    SUB  X3, T4, X3
    SUB  T3, X3, T3
    MULT T3, T2, T3
    MULT T4, Y1, T4
    SUB  T3, T4, Y3
"""
"""(X3, Y3, Z3) = (X1, Y1, Z1) + (X2, Y2). Steps 3, 12 and 18 are corrected."""
