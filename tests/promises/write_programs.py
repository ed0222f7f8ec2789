"""Writes the program files that a release makes, with the results that it gives for them.

Run it with that release's checkout as the working folder and on PYTHONPATH:
`python write_programs.py OUT.json`.
"""

import json
import random
import sys
from dataclasses import replace

import pynq_driver as ecc
from pynq_driver.cores import RingMultiplier, get_core, toy_core

P256, P25519 = ecc.get_curve("P-256").p, 2**255 - 19
POWER = """
.modulus {p}
.bits {bits}
.input x, k:word
.output r
.table t = 2, 3
MOVE r, 1
LOOP 4
MUL r, r, r
BITS bit, k, step=1
MADD u, r, x, r
SELECT r, u, r, bit
AGAIN
LOAD u, t, base=1
MUL r, r, u
INVERT r, r
"""
THREE_MODULI = f"""
.modulus p = {P256}
.modulus q = {P25519}
.modulus n = P-256.order
.input x:p, y:q, z:n
.output x, y, z
MUL.n z, z, z
MUL.q y, y, y
CALL square
CALL square
STOP
square: MUL x, x, x
RETURN
"""
RAW = ".raw\n{native}.modulus p = {p}\n.modulus n = P-256.order\n.input r0, r1\n.output r2, r3\n"
REDUCED = "REDUCE r2, r2\nREDUCE r3, r3 | DELAY 3\nSTOP\n"
HAND_TIMED = {
    # On P-256 the first MOVE came in the last cycle before the product landed.
    "reads-early": "MUL r0, r0, r0 | DELAY 11\nMOVE r2, r0\nMOVE r3, r0 | DELAY 19\n",
    # A cycle sooner, the two products would land together.
    "two-moduli": "MUL.n r2, r1, r1 | DELAY 7\nMUL r3, r0, r0 | DELAY 29\n",
    "overwrites": "MUL r2, r0, r0 | DELAY 7\nMOVE r2, r1 | DELAY 29\nMOVE r3, r1 | DELAY 3\n",
    "pipelined-loop": """
        MOVE r2, r0
        MOVE r3, r1 | LOOP 9 | DELAY 3
        turn: MUL r2, r2, r1 | DELAY 1
        CALL sum
        BITS r4, r1, step=1 | AGAIN turn | DELAY 3
        TEST r4 | DELAY 29
        TEST r0 | BRANCH end | DELAY 3
        MOVE r3, r2 | JUMP end | DELAY 3
        sum: ADD r3, r3, r2 | RETURN | DELAY 4
        end:
    """,
}


WAITING = {
    # With no inversion running, WAIT takes no time.
    "waits-for-nothing": HAND_TIMED["reads-early"].replace("| DELAY 11", "| WAIT | DELAY 11"),
    "waits-between-moduli": HAND_TIMED["two-moduli"].replace("| DELAY 7", "| WAIT | DELAY 7"),
    "waits-past-a-product": """
        INVERT r1 | DELAY 7
        MUL r0, r0, r0 | WAIT
        MOVE r2, r0
        TAKE r3 | DELAY 9
    """,
}
EVERY_REGISTER = "".join(
    [
        *(f"MOVE r{number}, r1\n" for number in range(4, 64)),
        "MUL r0, r0, r0 | DELAY 3\nMOVE r2, r0 | DELAY 19\nMOVE r3, r0 | DELAY 3\n",
        REDUCED,
    ]
)
SPARSE_PRIMES = {"p256": P256, "sm2": ecc.get_curve("SM2").p, "32bit": 2**32 - 5}
OTHER_PRIMES = {"25519": P25519, "dense": ecc.get_curve("brainpoolP256r1").p}
"""The second release gave these Montgomery's method. The first had no use for them."""


def with_sparse_prime(name, prime):
    fast = get_core("fast")
    return replace(fast, name=f"on_{name}", units=(RingMultiplier(0, prime), *fast.units[1:]))


def traced(x, k: ecc.Word, y):
    def turn(total, other):
        product = total * total
        return ecc.select(k.bit(), product * x, product) + other, total * y

    total, other = ecc.repeat(5, turn, x, y)
    return total / (y * y + 1), other - 7


def programs():
    fast = get_core("fast")
    is_second = hasattr(fast, "peers")
    for name, p, bits in [("p256", P256, 256), ("p256-wide", P256, 257), ("25519", P25519, 256)]:
        yield f"assembled-{name}", ecc.assemble(POWER.format(p=p, bits=bits))
        yield f"traced-{name}", ecc.program(p, bits=bits)(traced).compile()
    yield "traced-p521", ecc.program("P-521", secret=True)(traced).compile()
    yield "three-moduli", ecc.assemble(THREE_MODULI)
    for name, body in HAND_TIMED.items():
        yield f"raw-{name}", ecc.assemble(RAW.format(p=P256, native="") + body + REDUCED)
    early = HAND_TIMED["reads-early"] + REDUCED
    yield "raw-25519", ecc.assemble(RAW.format(p=P25519, native="") + early)
    if is_second:
        yield "raw-native", ecc.assemble(RAW.format(p=P256, native=".native\n") + early)
        yield "small", ecc.program(P25519)(traced).compile("small")
    for core, p in [("nist", P256), ("sm2", "SM2"), ("divider", 65521), ("lowpower", 65521)]:
        yield core, ecc.program(p)(traced).compile(core)
    yield "toy", ecc.program(65521)(traced).compile(toy_core())
    mine = replace(fast, name="mine", contexts=2)
    yield "mine-p256", ecc.program(P256)(traced).compile(mine)
    yield "mine-25519", ecc.program(P25519)(traced).compile(mine)
    for name, p in (SPARSE_PRIMES | (OTHER_PRIMES if is_second else {})).items():
        core = with_sparse_prime(name, p)
        yield f"sparse-{name}", ecc.program(p)(traced).compile(core)
        yield f"sparse-{name}-raw", ecc.assemble(RAW.format(p=p, native="") + early, core)
    if is_second:
        native = RAW.format(p=P256, native=".native\n") + early
        yield "sparse-p256-native", ecc.assemble(native, with_sparse_prime("p256", P256))
    yield "raw-every-register", ecc.assemble(RAW.format(p=P256, native="") + EVERY_REGISTER)
    for name, body in WAITING.items():
        yield f"raw-{name}", ecc.assemble(RAW.format(p=P256, native="") + body + REDUCED)


def main(path):
    draw, lines = random.Random(0), []
    for name, program in programs():
        bits = min(each.value.bit_length() for each in program._code.moduli) - 1
        rows = [[draw.getrandbits(bits) for _ in program.inputs] for _ in range(3)]
        with ecc.connect("model", program.core) as device:
            runs = [[row, program(device, *row)] for row in rows]
        stored = {"file": program.to_bytes().decode(), "runs": runs}
        lines.append(f"{json.dumps(name)}: {json.dumps(stored)}")
    with open(path, "w") as out:
        out.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(sys.argv[1])
