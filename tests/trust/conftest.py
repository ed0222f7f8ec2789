from tests.board.conftest import (  # noqa: F401
    bitstream,
    board,
    make_bitstream,
    other_design,
    pynq,
)
