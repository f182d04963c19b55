"""Commands are a noun and a verb. The spellings without one go on working."""

import copy

import click


class Noun(click.Group):
    """Without a verb, its first is meant."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        has_verb = args and args[0] in (*self.commands, *ctx.help_option_names)
        has_wrong_verb = len(args) > 1 and not any(word.startswith("-") for word in args[:2])
        implied = [] if has_verb or has_wrong_verb or ctx.resilient_parsing else [next(iter(self.commands))]
        return super().parse_args(ctx, [*implied, *args])


def unlisted(command: click.Command, name: str) -> click.Command:
    alias = copy.copy(command)
    alias.name, alias.hidden = name, True
    return alias


class Pointer(click.Command):
    """What people try by habit. It says what to use instead."""

    def __init__(self, name: str, instead: str) -> None:
        super().__init__(name, hidden=True)
        self._instead = instead

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return []
        raise click.UsageError(f"There is no '{ctx.command_path}'. Use '{self._instead}'.")
