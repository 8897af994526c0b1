"""PKCS#11 URIs (RFC 7512). A URI may hold a PIN, so no message repeats one."""

from urllib.parse import unquote_to_bytes

from sign_update.errors import SignUpdateError, suggestion

_SCHEME = "pkcs11:"
_PATH = (
    *("token", "manufacturer", "serial", "model", "object", "type", "id"),
    *("slot-id", "slot-description", "slot-manufacturer"),
    *("library-manufacturer", "library-description", "library-version"),
)
_QUERY = ("module-path", "module-name", "pin-source", "pin-value")


def is_token_uri(text: str) -> bool:
    return text[: len(_SCHEME)].lower() == _SCHEME


class TokenUri:
    def __init__(self, uri: str) -> None:
        if not is_token_uri(uri):
            raise SignUpdateError(f"a PKCS#11 URI starts with '{_SCHEME}'")
        path, _, query = uri[len(_SCHEME) :].partition("?")
        attributes: dict[str, bytes] = {}
        # Many tools put the PIN in the path, so each attribute is taken in either part.
        for part in filter(None, [*path.split(";"), *query.split("&")]):
            name, equals, value = part.partition("=")
            name = name.strip().lower()
            if not equals:
                raise SignUpdateError("the PKCS#11 URI has a part that is not NAME=VALUE")
            if name not in _PATH + _QUERY:
                hint = suggestion(name, _PATH + _QUERY)
                raise SignUpdateError(f"the PKCS#11 URI has an unknown attribute '{name}'{hint}")
            if name in attributes:
                raise SignUpdateError(f"the PKCS#11 URI gives '{name}' twice")
            attributes[name] = unquote_to_bytes(value.encode(errors="surrogateescape"))
        self.attributes = attributes

    def text(self, name: str) -> str | None:
        value = self.attributes.get(name)
        return None if value is None else value.decode(errors="replace")

    def __str__(self) -> str:
        """The attributes that name the key."""
        shown = [f"{name}={self.text(name)}" for name in ("token", "object") if self.text(name)]
        if "id" in self.attributes:
            shown.append("id=" + "".join(f"%{byte:02x}" for byte in self.attributes["id"]))
        return _SCHEME + ";".join(shown)
