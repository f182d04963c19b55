"""Keystone's forms of a sign-in and of a token. There is one domain and one region."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, PlainSerializer

from rackwright_common.auth.passwords import MAX_LENGTH
from rackwright_common.http.models import Input, LenientInput, Output, ShortText

# Tempest reads only Keystone's own spelling.
_TokenTime = Annotated[
    datetime, PlainSerializer(lambda moment: f"{moment:%Y-%m-%dT%H:%M:%S.%fZ}", return_type=str)
]


class DomainRef(LenientInput):
    id: Literal["default"] | None = None
    name: Literal["Default", "default"] | None = None


class NamedRef(LenientInput):
    id: ShortText | None = None
    name: ShortText | None = None
    domain: DomainRef | None = None


class UserWithPassword(NamedRef):
    password: Annotated[str, Field(max_length=MAX_LENGTH)]


class PasswordMethod(LenientInput):
    user: UserWithPassword


class TokenMethod(LenientInput):
    id: ShortText


class Identity(LenientInput):
    methods: Annotated[list[Literal["password", "token"]], Field(min_length=1, max_length=1)]
    password: PasswordMethod | None = None
    token: TokenMethod | None = None


class SystemRef(Input):
    all: Literal[True]


class Scope(Input):
    project: NamedRef | None = None
    system: SystemRef | None = None


class Auth(LenientInput):
    identity: Identity
    scope: Scope | None = None


class SignIn(LenientInput):
    auth: Auth


class TokenQuery(LenientInput):
    nocatalog: str | None = None


class Named(Output):
    id: str
    name: str


class InDomain(Named):
    domain: Named = Field(default_factory=lambda: Named(id="default", name="Default"))


class Endpoint(Output):
    id: str
    interface: str
    region: str = "RegionOne"
    region_id: str = "RegionOne"
    url: str


class CatalogEntry(Named):
    type: str
    endpoints: list[Endpoint]


class Catalog(Output):
    catalog: list[CatalogEntry]


class Token(Catalog):
    methods: list[str]
    user: InDomain
    project: InDomain | None = Field(exclude_if=lambda value: value is None)
    system: dict[str, bool] | None = Field(exclude_if=lambda value: value is None)
    roles: list[Named]
    issued_at: _TokenTime
    expires_at: _TokenTime


class OneToken(Output):
    token: Token
