"""Both ends of a sealed webhook as its page in the manual describes them, on jwcrypto and with none of our code."""

import base64
import json
import time

from jwcrypto.common import base64url_decode
from jwcrypto.jwe import JWE
from jwcrypto.jwk import JWK

ALGORITHMS = {"alg": "ECDH-ES+A256KW", "enc": "A256GCM"}


def new_key(curve="X25519", **more):
    return JWK.generate(kty="EC" if curve.startswith(("P-", "secp")) else "OKP", crv=curve, **more)


def public(key):
    return key.export_public(as_dict=True)


def key_id(key):
    return key.get("kid") or key.thumbprint()


def verify(signing_key, delivery):
    """Raises unless one of its signatures is by that key."""
    assert signing_key.startswith("whpk_")
    x = base64.urlsafe_b64encode(base64.b64decode(signing_key[5:], validate=True)).decode().rstrip("=")
    verifier, headers = JWK(kty="OKP", crv="Ed25519", x=x).get_op_key("verify"), delivery.headers
    content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + delivery.body
    failures = []
    for version, signature in (each.split(",") for each in headers["webhook-signature"].split(" ")):
        assert version == "v1a"
        try:
            return verifier.verify(base64.b64decode(signature, validate=True), content)
        except Exception as failure:
            failures.append(failure)
    raise failures[0]


def opened(hook, key, delivery):
    verify(hook["signingKey"], delivery)
    message = JWE(algs=list(ALGORITHMS.values()))
    message.deserialize(delivery.body.decode(), key)
    assert json.loads(message.objects["protected"]) == ALGORITHMS
    assert message.jose_header["kid"] == key_id(key)
    aad = base64url_decode(json.loads(delivery.body)["aad"]).decode()
    assert aad == f"{hook['id']}.{delivery.headers['webhook-id']}.{key_id(key)}"
    return json.loads(message.payload)


def sealed(text, key, aad, **header):
    protected = json.dumps(ALGORITHMS | header, separators=(",", ":"))
    message = JWE(text.encode(), protected, aad=aad and aad.encode())
    message.add_recipient(key, {"kid": key_id(key)})
    return json.loads(message.serialize())


def signing_key_of(signer):
    return "whpk_" + base64.b64encode(base64url_decode(signer["x"])).decode()


def signed(signer, body, event_id, age=0):
    at = int(time.time()) - age
    signature = base64.b64encode(signer.get_op_key("sign").sign(f"{event_id}.{at}.".encode() + body)).decode()
    return {"Webhook-Id": event_id, "Webhook-Timestamp": str(at), "Webhook-Signature": f"v1a,{signature}"}
