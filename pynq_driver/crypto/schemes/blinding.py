"""Jobs on secrets: masked by default, split into shares with `blinding`, or as they are."""

from collections.abc import Sequence

from hw.spec.polynomials import field_size
from pynq_driver.crypto.curves import Curve
from pynq_driver.crypto.formulas.formula import Formula
from pynq_driver.crypto.formulas.randomness import random_below, random_nonzero
from pynq_driver.crypto.schemes.runner import Runner
from pynq_driver.crypto.schemes.stage import Stage


def shares(curve: Curve, scalar: int) -> tuple[int, int]:
    """Split a scalar in two that add up to it modulo the order. Each is uniform by itself."""
    first = random_below(curve.order)
    return first, (scalar - first) % curve.order


def secret_stage(
    runner: Runner,
    formula: Formula,
    curve: Curve,
    fixed: Sequence[int],
    columns: Sequence[Sequence[int]],
    output_size: int,
    limit: int,
) -> Stage:
    """Make the `Stage` of a formula on secrets, in the form that the runner's `blinding` asks."""
    if not (runner.blinding and formula.blinded):
        routine = (formula.masked if runner.masks else formula)(curve)
        return Stage(routine, fixed, columns, output_size, limit, masked=runner.masks)
    count, masks = formula.secrets, min(field_size(curve.p), curve.order)

    def blind_inputs(*inputs: int) -> list[int]:
        split = (share for scalar in inputs[:count] for share in shares(curve, scalar))
        return [random_nonzero(masks), *split, *inputs[count:]]

    return Stage(formula.blinded(curve), fixed, columns, output_size, limit, blind_inputs)
