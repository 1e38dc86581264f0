"""Finds the credentials for an object store, as options that every library here understands.

Left to themselves, cloud libraries with no credentials ask a metadata service at a link-local
address. That stalls on other machines, and on a shared CI runner it would borrow the runner's role.
So the options always hold a credential or `skip_signature`, unless the user has asked for that.
"""

import os
import shutil
from pathlib import Path

from gatekeeper.common.errors import Fault, GatekeeperError
from gatekeeper.common.extras import import_extra
from gatekeeper.common.passwords import hide_secrets
from gatekeeper.common.source import is_store_address

INSTANCE_CREDENTIALS = "GATEKEEPER_INSTANCE_CREDENTIALS"
_ANONYMOUS = {"skip_signature": "true"}
_AZURE_CONNECTION = {
    "accountname": "account_name",
    "accountkey": "account_key",
    "sharedaccesssignature": "sas_key",
    "blobendpoint": "endpoint",
}
_AZURE_VARIABLES = {
    "account_name": ("AZURE_STORAGE_ACCOUNT_NAME", "AZURE_STORAGE_ACCOUNT"),
    "account_key": ("AZURE_STORAGE_ACCOUNT_KEY", "AZURE_STORAGE_ACCESS_KEY", "AZURE_STORAGE_KEY"),
    "sas_key": ("AZURE_STORAGE_SAS_TOKEN", "AZURE_STORAGE_SAS_KEY"),
    "token": ("AZURE_STORAGE_TOKEN",),
    "endpoint": ("AZURE_STORAGE_ENDPOINT", "AZURE_ENDPOINT"),
    "client_id": ("AZURE_CLIENT_ID", "AZURE_STORAGE_CLIENT_ID"),
    "tenant_id": ("AZURE_TENANT_ID", "AZURE_STORAGE_TENANT_ID"),
    "client_secret": ("AZURE_CLIENT_SECRET", "AZURE_STORAGE_CLIENT_SECRET"),
    "federated_token_file": ("AZURE_FEDERATED_TOKEN_FILE",),
}


def find_storage_options(address: str) -> dict[str, str]:
    """Return the options for polars, obstore and deltalake. A local path has none.

    They hold secrets, so they must never be shown or stored.
    """
    if not is_store_address(address):
        return {}
    find = {"s3": _find_aws, "gs": _find_google}.get(address[:2], _find_azure)
    options = find(address)
    if options.get("endpoint", options.get("base_url", "")).startswith("http://"):
        options["allow_http"] = "true"
    return options


def _read_variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def _may_ask_instance() -> bool:
    return os.environ.get(INSTANCE_CREDENTIALS, "").lower() in ("1", "true")


def _find_aws(address: str) -> dict[str, str]:
    """Use AWS's own chain: variables, profiles, single sign-on, web identity and containers."""
    session = import_extra("botocore.session", "cloud", "Reading from S3").get_session()
    try:
        if not _may_ask_instance():
            session.get_component("credential_provider").remove("iam-role")
        credentials, profile = session.get_credentials(), session.get_scoped_config()
        keys = credentials and credentials.get_frozen_credentials()
    except Exception as error:  # botocore's providers raise many types
        cause = f"the AWS credentials cannot be loaded: {hide_secrets(str(error))[:200]}"
        raise GatekeeperError(Fault(cause, address, code="access_denied")) from None
    # With no region, the libraries would ask the metadata service or Amazon for it.
    region = _read_variable("AWS_REGION", "AWS_DEFAULT_REGION") or profile.get("region")
    endpoint = _read_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT")
    options = {"region": region or "us-east-1", "endpoint": endpoint or profile.get("endpoint_url")}
    if keys:
        options |= {"access_key_id": keys.access_key, "secret_access_key": keys.secret_key}
        options["session_token"] = keys.token
    return {key: value for key, value in options.items() if value} | ({} if keys else _ANONYMOUS)


def _find_google(address: str) -> dict[str, str]:
    if emulator := _read_variable("STORAGE_EMULATOR_HOST"):
        base = emulator if "://" in emulator else f"http://{emulator}"
        return {"base_url": base.rstrip("/"), **_ANONYMOUS}
    if key := _read_variable("GOOGLE_SERVICE_ACCOUNT_KEY"):
        return {"service_account_key": key}
    if file := _read_variable("GOOGLE_SERVICE_ACCOUNT", "GOOGLE_SERVICE_ACCOUNT_PATH"):
        return {"service_account": file}
    home = Path(_read_variable("CLOUDSDK_CONFIG") or Path.home() / ".config" / "gcloud")
    login = home / "application_default_credentials.json"
    if (file := _read_variable("GOOGLE_APPLICATION_CREDENTIALS")) or login.is_file():
        return {"application_credentials": file or str(login)}
    return {} if _may_ask_instance() else dict(_ANONYMOUS)


def _find_azure(address: str) -> dict[str, str]:
    connection = os.environ.get("AZURE_STORAGE_CONNECTION_STRING", "")
    pairs = (part.strip().partition("=") for part in connection.split(";"))
    options = {
        _AZURE_CONNECTION[k.lower()]: v for k, _, v in pairs if k.lower() in _AZURE_CONNECTION
    }
    for key, names in _AZURE_VARIABLES.items():
        if value := _read_variable(*names):
            options[key] = value
    if "@" in (host := address.split("/")[2]):
        options["account_name"] = host.partition("@")[2].partition(".")[0]
    if "account_name" not in options:
        cause = "the storage account is not known. Set AZURE_STORAGE_ACCOUNT_NAME."
        raise GatekeeperError(Fault(cause, address, code="access_denied"))
    keys = options.keys()
    is_app = keys >= {"client_id", "tenant_id"} and keys & {"client_secret", "federated_token_file"}
    if is_app or keys & {"account_key", "sas_key", "token"} or _may_ask_instance():
        return options
    home = Path(_read_variable("AZURE_CONFIG_DIR") or Path.home() / ".azure")
    has_login = shutil.which("az") and (home / "azureProfile.json").is_file()
    return options | ({"use_azure_cli": "true"} if has_login else _ANONYMOUS)
