"""Tokens and retried writes, through a follower."""

from accounts import assert_ended
from web import Issuer, post, with_token


def test_a_follower_forwards_the_rights_of_a_token_and_its_idempotency_key(pair):
    leader, follower = pair
    admin = leader.connect()
    admin.execute('+hits[("bob", 0), ("ann", 0)]')
    issuer = Issuer(admin, 'reads hits(claim("sub"), _) writes hits(claim("sub"), _)')
    bob = with_token(follower, "default", issuer.token())
    program = '-hits("bob", N), +hits("bob", M) <- hits("bob", N), M = N + 1'
    replies = [
        post(node, "default", issuer.token(), headers={"Idempotency-Key": "k"}, program=program).json()
        for node in (follower, leader, follower)
    ]
    assert [(reply["errors"], reply.get("replayed")) for reply in replies] == [
        ([], None),
        ([], True),
        ([], True),
    ]
    assert bob.fails('+hits("ann", 5)')["code"] == "access_denied"
    bob.execute(program)
    assert sorted(admin.rows("?hits(U, N)")) == [["ann", 0], ["bob", 2]]
    admin.execute(f".issuer drop {issuer.name}")
    assert_ended(bob)
