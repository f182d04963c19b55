"""rackwright user. It works on the database directly, so it also serves when nobody can sign in."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from rackwright.cli import output
from rackwright.cli.contexts import transaction, with_config
from rackwright.cli.parameters import Command, as_csv, as_json, with_outcome
from rackwright_common.auth.caller import ROLES
from rackwright_common.errors import did_you_mean

if TYPE_CHECKING:
    from oslo_config import cfg

_password_stdin = click.option(
    "--password-stdin",
    is_flag=True,
    help="Read the password from standard input. Otherwise one is made and printed.",
)


def _scope_options(command: Command) -> Command:
    project = click.option("--project", help="The project that the role is in. It is created if it is new.")
    return project(
        click.option("--system", is_flag=True, help="The role is on the system, not in a project.")(command)
    )


@click.group()
def user() -> None:
    """Manage users, their projects and their roles."""


@user.command()
@click.argument("name")
@click.option("--role", type=click.Choice(ROLES), default="member", show_default=True)
@_scope_options
@_password_stdin
@with_config
@with_outcome
def create(
    conf: "cfg.ConfigOpts", name: str, role: str, project: str | None, system: bool, password_stdin: bool
) -> object:
    """Add a user with one role, by default in a project of the same name."""
    from rackwright_common.auth import users

    scope = _scope(project or (None if system else name), system)
    password, password_hash = _new_password(conf, password_stdin)
    with transaction(conf) as conn:
        users.grant(conn, users.create(conn, name, password_hash), role, scope)
    click.echo(f"Created {name} with the role {role} {users.place(scope)}.{_reach(role)}")
    _tell(password, password_stdin)
    return {"name": name, "role": role, "project": scope, "password": None if password_stdin else password}


@user.command(name="list")
@as_csv
@as_json
@with_config
def list_users(conf: "cfg.ConfigOpts", as_json: bool) -> None:
    """Show users and their roles."""
    from rackwright_common.auth import users

    with transaction(conf) as conn:
        found = users.with_grants(conn)
    if as_json:
        output.print_json(
            [
                {
                    "id": row.id,
                    "name": row.name,
                    "enabled": row.enabled,
                    "roles": [{"role": role, "project": project} for role, project in grants],
                }
                for row, grants in found
            ]
        )
        return
    rows = (
        (
            row.name,
            "yes" if row.enabled else "no",
            "; ".join(f"{role} {users.place(project)}" for role, project in grants),
        )
        for row, grants in found
    )
    output.print_table(
        ("Name", "Enabled", "Roles"), rows, empty="There are no users. Add one with 'rackwright user create'."
    )


@user.command()
@as_csv
@as_json
@with_config
def projects(conf: "cfg.ConfigOpts", as_json: bool) -> None:
    """Show projects and their ids."""
    from rackwright_common.auth import users

    with transaction(conf) as conn:
        rows = users.all_projects(conn)
    if as_json:
        output.print_json([row._asdict() for row in rows])
    else:
        output.print_table(
            ("Id", "Name"), rows, empty="There are no projects. Granting a role in one creates it."
        )


@user.command()
@click.argument("name")
@click.argument("role", type=click.Choice(ROLES))
@_scope_options
@with_config
@with_outcome
def grant(conf: "cfg.ConfigOpts", name: str, role: str, project: str | None, system: bool) -> object:
    """Give a user a role."""
    from rackwright_common.auth import users

    with transaction(conf) as conn:
        known = [row.name for row in users.all_projects(conn)]
        users.grant(conn, users.get(conn, name), role, _scope(project, system))
    if project and project not in known:
        click.echo(f"Created the project {project}.{did_you_mean(project, known)}")
    click.echo(f"{name} has the role {role} {users.place(project)}.{_reach(role)}")
    return {"name": name, "role": role, "project": project}


@user.command()
@click.argument("name")
@click.argument("role", type=click.Choice(ROLES))
@_scope_options
@with_config
@with_outcome
def revoke(conf: "cfg.ConfigOpts", name: str, role: str, project: str | None, system: bool) -> object:
    """Take a role from a user. Tokens lose it at once."""
    from rackwright_common.auth import users

    with transaction(conf) as conn:
        users.revoke(conn, users.get(conn, name), role, _scope(project, system))
    click.echo(f"{name} no longer has the role {role} {users.place(project)}.")
    return {"name": name, "role": role, "project": project}


@user.command()
@click.argument("name")
@_password_stdin
@with_config
@with_outcome
def password(conf: "cfg.ConfigOpts", name: str, password_stdin: bool) -> object:
    """Set a new password, and revoke the user's tokens."""
    from rackwright import clouds
    from rackwright_common.auth import users

    new, password_hash = _new_password(conf, password_stdin)
    with transaction(conf) as conn:
        users.set_password(conn, users.get(conn, name), password_hash)
    generated = Path(conf.state_path) / clouds.FILE_NAME
    also = f", also in {generated}" if clouds.replace_password(generated, name, new) else ""
    click.echo(f"Changed the password of {name}{also}.")
    _tell(new, password_stdin)
    return {"name": name, "password": None if password_stdin else new}


@user.command()
@click.argument("name")
@with_config
@with_outcome
def disable(conf: "cfg.ConfigOpts", name: str) -> object:
    """Stop a user from signing in, and revoke their tokens."""
    _set_enabled(conf, name, False)
    return {"name": name, "enabled": False}


@user.command()
@click.argument("name")
@with_config
@with_outcome
def enable(conf: "cfg.ConfigOpts", name: str) -> object:
    """Let a disabled user sign in again."""
    _set_enabled(conf, name, True)
    return {"name": name, "enabled": True}


@user.command()
@click.argument("name")
@with_config
@with_outcome
def delete(conf: "cfg.ConfigOpts", name: str) -> object:
    """Delete a user. Their projects and servers stay."""
    from rackwright_common.auth import users

    with transaction(conf) as conn:
        users.delete(conn, users.get(conn, name))
    click.echo(f"Deleted {name}.")
    return {"deleted": name}


def _set_enabled(conf: "cfg.ConfigOpts", name: str, enabled: bool) -> None:
    from rackwright_common.auth import users

    with transaction(conf) as conn:
        users.set_enabled(conn, users.get(conn, name), enabled)
    click.echo(f"{'Enabled' if enabled else 'Disabled'} {name}.")


def _scope(project: str | None, system: bool) -> str | None:
    if (project is not None) == system:
        raise click.UsageError("Give either --project or --system.")
    return project


def _reach(role: str) -> str:
    return (
        f" Note that {role} applies to the whole site, wherever it is granted."
        if role in ("admin", "service")
        else ""
    )


def _new_password(conf: "cfg.ConfigOpts", from_stdin: bool) -> tuple[str, str]:
    from rackwright_common.auth import passwords

    if not from_stdin:
        new = passwords.generate()
    elif sys.stdin.isatty():
        new = click.prompt("Password", hide_input=True, confirmation_prompt=True, err=True)
    else:
        new = sys.stdin.readline().rstrip("\r\n").removeprefix("\ufeff")
    return new, passwords.hashed(new, conf.identity.password_hash_rounds)


def _tell(password: str, was_given: bool) -> None:
    """Beside JSON, this would go to stderr, and so into logs."""
    if not (was_given or click.get_current_context().params["as_json"]):
        click.echo(f"Password: {password}")
