"""What ECDSA and SM2's signature share: a nonce k, the x of k * G, and a pair r and s."""
