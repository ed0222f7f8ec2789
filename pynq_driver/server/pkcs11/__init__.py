"""The PKCS#11 token: a server for p11-kit's client module, which forwards each call to a socket.

That module never reconnects, so the token is a process of its own, which outlives the service. It
holds no key. It asks the service to list and sign on behalf of each client's user.
"""
