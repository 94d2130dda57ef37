"""moto on the given port, with the parts of KMS Sign that it lacks: MessageType, and the limit on a message."""

import sys

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from moto.core.responses import ActionResult
from moto.kms.exceptions import ValidationException
from moto.kms.responses import KmsResponse
from moto.server import main

sign_raw = KmsResponse.sign


def sign(self):
    message = self._get_param("Message")
    if len(message) > 4096:
        raise ValidationException("Message must have length less than or equal to 4096")
    if self._get_param("MessageType") != "DIGEST":
        return sign_raw(self)
    key = self.kms_backend.describe_key(self.kms_backend.any_id_to_key_id(self._get_param("KeyId")))
    signature = key.private_key.private_key.sign(message, ec.ECDSA(utils.Prehashed(hashes.SHA256())))
    return ActionResult({"KeyId": key.arn, "Signature": signature, "SigningAlgorithm": "ECDSA_SHA_256"})


KmsResponse.sign = sign
main(["--host", "127.0.0.1", "--port", sys.argv[1]])
