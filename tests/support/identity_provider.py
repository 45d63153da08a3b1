"""A real OpenID Connect provider. Any password will do.

Only "unverified@…" is not verified, and only an address under .example has Google's `hd`.
"""

import subprocess
from contextlib import contextmanager

import pytest

from tests.support.project import ROOT

FOLDER = ROOT / ".venv/node"
PROGRAM = """
import { createServer } from "node:http";
import Provider from "oidc-provider";

const server = createServer().listen(0, "127.0.0.1", () => {
  const issuer = `http://127.0.0.1:${server.address().port}`;
  const provider = new Provider(issuer, {
    clients: [{ client_id: "pasaje", client_secret: "secret", redirect_uris: [process.argv[1]] }],
    claims: { email: ["email", "email_verified", "hd"], profile: ["name"] },
    findAccount: (_, sub) => ({
      accountId: sub,
      claims: () => ({
        sub,
        email: sub,
        email_verified: !sub.startsWith("unverified"),
        hd: sub.endsWith(".example") ? sub.split("@")[1] : undefined,
      }),
    }),
  });
  server.on("request", provider.callback());
  console.log(issuer);
});
"""


@contextmanager
def identity_provider(site):
    """Yields Pasaje's settings for it."""
    if not FOLDER.exists():
        pytest.skip("scripts/test-tools installs it, where there is npm")
    command = ["node", "--input-type=module", "--eval", PROGRAM, f"{site}/sso/callback"]
    with subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.PIPE, text=True) as process:
        try:
            issuer = next(line for line in process.stdout if line.startswith("http"))
            yield {
                "oidc_issuer": issuer.strip(),
                "oidc_client_id": "pasaje",
                "oidc_client_secret": "secret",
            }
        finally:
            process.kill()
