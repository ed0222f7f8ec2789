"""Keys are bound to a device: they copy as themselves, and say why they cannot be pickled."""

import copy
import pickle

import pytest

import pynq_driver as ecc


@pytest.fixture(params=["P-256", "X25519"])
def keys(request, software):
    key = software.generate_key(request.param)
    return key, key.public_key(), key.to_cryptography()


def test_a_copy_is_the_key_itself(keys):
    for key in keys:
        assert copy.copy(key) is key and copy.deepcopy([key])[0] is key


def test_pickling_says_what_to_do(keys):
    for key in keys:
        with pytest.raises(ecc.InvalidArgument, match=r"bound to its device.*to_pem") as refusal:
            pickle.dumps(key)
        assert isinstance(refusal.value, TypeError)
