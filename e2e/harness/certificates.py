"""An authority, a server and a client that it vouches for, and a stranger."""

import subprocess
from pathlib import Path

PASSWORD = "only-for-tests"


def make(folder: Path) -> Path:
    """Each `NAME.pem` holds a key and its certificate, which `NAME.crt` holds alone."""

    def run(*command: str) -> None:
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    signed = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    for name, flags in {
        "ca": [],
        "stranger": [],
        "server": [*signed, "-addext", "subjectAltName=IP:127.0.0.1"],
        "client": signed,
    }.items():
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.crt"]
        run("openssl", "req", "-x509", "-subj", f"/CN={name}", *key, *files, *flags)
        both = (folder / f"{name}.key").read_text() + (folder / f"{name}.crt").read_text()
        (folder / f"{name}.pem").write_text(both)
    export = ["-in", "client.pem", "-out", "client.p12", "-passout", f"pass:{PASSWORD}"]
    run("openssl", "pkcs12", "-export", *export)
    for name, kind in {"trust.p12": "PKCS12", "trust.jks": "JKS"}.items():
        store = ["-keystore", name, "-storetype", kind, "-storepass", PASSWORD]
        run("keytool", "-importcert", "-noprompt", "-file", "ca.crt", *store)
    return folder
