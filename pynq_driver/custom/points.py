"""A curve's points, as values of a user's program."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NoReturn

from pynq_driver.crypto.curves import Curve, get_curve
from pynq_driver.crypto.curves.named import normalized
from pynq_driver.crypto.formulas.redundancy import twice
from pynq_driver.custom.group_laws import EdwardsLaw, WeierstrassLaw
from pynq_driver.custom.scope import as_flag, scope
from pynq_driver.engine.compiler.calls import call, open_body
from pynq_driver.engine.compiler.evaluate import evaluate
from pynq_driver.engine.compiler.language import Compound, Element, Field, Word, trace
from pynq_driver.errors import InvalidCurve, InvalidKey, InvalidProgram


class CurveGroup:
    """A curve's points for use inside `@program`, with the formulas of the built-in schemes.

    The curve is `"Ed25519"`, or one over a prime field whose cofactor is odd.
    """

    def __init__(self, curve: str | Curve) -> None:
        self._law: WeierstrassLaw | EdwardsLaw = EdwardsLaw()
        if not names_ed25519(curve):
            chosen = get_curve(curve)
            if chosen.binary or chosen.cofactor % 2 == 0:
                raise InvalidCurve(
                    f"a program's points need a prime field and an odd cofactor, and {chosen.name} "
                    "has a point of order 2"
                )
            self._law = WeierstrassLaw(chosen)
        self._p, self._order, self._generator = self._law.numbers

    @property
    def field(self) -> Field:
        """The field of its coordinates. Call it on a Word or an integer."""
        return Field(self._p)

    @property
    def scalars(self) -> Field:
        """The integers modulo its order. Call it on a Word or an integer."""
        return Field(self._order)

    @property
    def generator(self) -> Point:
        """The generator, whose multiples come from a table."""
        return self._constant(self._generator, _Form.GENERATOR)

    @property
    def identity(self) -> Point:
        """The neutral point: infinity, or (0, 1) on Ed25519."""
        return Point(self, self._law.identity)

    def point(self, x: Word | Element | int, y: Word | Element | int) -> Point:
        """Give the point (x, y). The job fails unless it lies on the curve."""
        if isinstance(x, int) and isinstance(y, int):
            self._check_constant(x, y)
            return self._constant((x, y), _Form.AFFINE)
        return Point(self, call(self._law.checked, _word(x), _word(y)), _Form.AFFINE)

    def decompress(self, coordinate: Word | Element | int, odd: Word | int) -> Point:
        """Give the point with this x and a y of this parity. The job fails if there is none.

        On Ed25519 the coordinate is y, and the parity is that of x.
        """
        parity = as_flag(Word.constant(int(odd)) if isinstance(odd, int) else odd)
        return Point(self, call(self._law.decompressed, _word(coordinate), parity), _Form.AFFINE)

    def _constant(self, point: tuple[int, int], form: _Form) -> Point:
        return Point(self, lambda: self._law.lifted(*map(self.field, point)), form)

    def _check_constant(self, *point: int) -> None:
        routine = trace(self._law.checked, name="check", inputs=2, bits=0, secret=False)
        if evaluate(routine, point)[0]:
            raise InvalidKey(f"the point is not on {self._law.name}")

    def __repr__(self) -> str:
        return f"<CurveGroup of {self._law.name}>"


def names_ed25519(curve: Any) -> bool:
    """Whether a curve's name is Ed25519's, which is no `Curve`."""
    return isinstance(curve, str) and normalized(curve) == "ed25519"


def checked_scalar(scalars: Field, word: Word) -> Element:
    """Take a word modulo an order, twice."""
    return call(lambda value: [twice(lambda: scalars(value))], word)[0]


class _Form(Enum):
    """What is known of a point, and saves work."""

    PROJECTIVE = auto()
    AFFINE = auto()
    GENERATOR = auto()


class Point(Compound):
    """A point inside a program, with `+`, `-`, `==`, and `*` by a scalar. All take constant time.

    As a parameter's annotation, it takes a public key or (x, y).
    """

    def __init__(
        self,
        group: CurveGroup,
        coordinates: Sequence[Element] | Callable[[], Sequence[Element]],
        form: _Form = _Form.PROJECTIVE,
    ) -> None:
        self._group, self._given, self._form = group, coordinates, form
        self._affine: tuple[list[Any], Sequence[Word]] | None = None

    @property
    def _coordinates(self) -> Sequence[Element]:
        """A constant point is traced where it is used, so it may be made outside any program."""
        return self._given() if callable(self._given) else self._given

    @property
    def x(self) -> Word:
        """Its affine x. The job fails if the point is infinity."""
        return self._residues()[0]

    @property
    def y(self) -> Word:
        """Its affine y. The job fails if the point is infinity."""
        return self._residues()[1]

    def is_identity(self) -> Word:
        """Give a flag that is set if it is the neutral point."""
        return call(self._group._law.is_identity, *self._coordinates)[0]

    def _residues(self) -> Sequence[Word]:
        # One inversion serves both, but what a loop computes is gone after it.
        if self._affine is None or self._affine[0] is not open_body():
            if self._form is _Form.PROJECTIVE:
                words = call(self._group._law.residues, *self._coordinates)
            else:
                words = call(lambda *xy: [twice(c.residue) for c in xy], *self._coordinates[:2])
            self._affine = open_body(), words
        return self._affine[1]

    def _beside(self, other: Any) -> Point:
        """Check that another value is a point of the same curve."""
        if not isinstance(other, Point):
            raise InvalidProgram(f"a point goes with another point, not a {type(other).__name__}")
        if other._group._law != self._group._law:
            names = f"{self._group._law.name} and {other._group._law.name}"
            raise InvalidProgram(f"points of two curves meet: {names}")
        return other

    def __add__(self, other: Point) -> Point:
        both = *self._coordinates, *self._beside(other)._coordinates
        return Point(self._group, call(self._group._law.sum, *both))

    def __neg__(self) -> Point:
        form = _Form.AFFINE if self._form is _Form.GENERATOR else self._form
        return Point(self._group, call(self._group._law.opposite, *self._coordinates), form)

    def __sub__(self, other: Point) -> Point:
        return self + -self._beside(other)

    def __mul__(self, factor: Element | Word | int) -> Point:
        law, scalars = self._group._law, self._group.scalars
        if isinstance(factor, Point) or (isinstance(factor, Element) and factor.field != scalars):
            raise InvalidProgram(
                "a point is multiplied by a scalar modulo its order, a Word or an integer: "
                "annotate the parameter with Scalar, or use residue()"
            )
        k = checked_scalar(scalars, factor) if isinstance(factor, Word) else scalars(factor)
        formula: Callable[..., Any] = law.multiple
        point = self._coordinates
        if self._form is _Form.GENERATOR:
            formula, point = law.generator_multiple, ()
        elif self._form is _Form.AFFINE:
            formula = law.affine_multiple
        if (random := scope().random) is None:
            return Point(self._group, call(partial(formula, None), k, *point))
        return Point(self._group, call(formula, random, k, *point))

    __rmul__ = __mul__

    def __eq__(self, other: Any) -> Any:
        return (self - other).is_identity()

    def __ne__(self, other: Any) -> Any:
        return ~(self == other)

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise InvalidProgram("a program cannot branch on a point: use select and is_identity()")

    def __repr__(self) -> str:
        return f"<Point of {self._group._law.name}: not known until the program runs>"


def _word(value: Word | Element | int) -> Word:
    if isinstance(value, Element):
        return value.residue()
    return value if isinstance(value, Word) else Word.constant(value)
