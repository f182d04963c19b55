"""Loading config files, so that every mistake in them is named at start."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from oslo_config import cfg, iniparser

from rackwright_common import state_folder
from rackwright_common.config import LIBRARY_OPTIONS, OptionGroups, Predecessors
from rackwright_common.errors import SetupError, did_you_mean
from rackwright_common.text_files import read_text


@dataclass(frozen=True)
class _Setting:
    place: str
    section: str
    name: str
    lines: tuple[str, ...]  # Of its value.


class _Outline(iniparser.BaseParser):
    """Notes where each option is set, which oslo.config itself does not keep."""

    def __init__(self, path: Path, text: str) -> None:
        super().__init__()
        self._path, self._lines = path, text.split("\n")
        self._section: str | None = None
        self._searched = 0
        self.settings: list[_Setting] = []
        try:
            self.parse(iter(self._lines))
        except iniparser.ParseError as error:
            # The line itself is left out because it may hold a password.
            raise SetupError(f"{path}:{error.lineno}: {error.msg}.") from None

    def new_section(self, section: str) -> None:
        self._section = section if section == "DEFAULT" else section.lower()

    def assignment(self, key: str, value: list[str]) -> None:
        # The parser reports an option only once it has read past it, so its own line number is late.
        while not self._lines[self._searched].lstrip().startswith(key):
            self._searched += 1
        self._searched += 1
        place = f"{self._path}:{self._searched}"
        if self._section is None:
            raise SetupError(
                f"{place}: {key} comes before any section. Put a line such as [DEFAULT] above it."
            )
        if any("=" in line for line in value[1:]):
            raise SetupError(
                f"{place}: an indented line after {key} would join its value. Remove the indent."
            )
        self.settings.append(_Setting(place, self._section, key, tuple(value)))


def load(
    files: Sequence[Path], options: OptionGroups, predecessors: Predecessors, *, state_dir: Path | None = None
) -> tuple[cfg.ConfigOpts, list[str]]:
    """Return the configuration, and a warning for each setting that nothing reads."""
    layers, notes = list[list[_Setting]](), list[str]()
    for path in files:
        layers.append(list(_translated(_Outline(path, read_text(path)).settings, predecessors, notes)))
    settings = [setting for layer in layers for setting in layer]
    conf = cfg.ConfigOpts()
    for section, opts in options.items():
        conf.register_opts(opts, group=None if section == "DEFAULT" else section)
    conf.register_opt(cfg.StrOpt("config_folder"))
    # oslo.config reads files in the locale's encoding, so it is handed clean copies.
    with tempfile.TemporaryDirectory() as folder:
        copies = [Path(folder, f"{number}.conf") for number in range(len(layers))]
        for copy, layer in zip(copies, layers, strict=True):
            try:
                copy.write_text("".join(map(_spelled, layer)))
            except UnicodeEncodeError:
                raise SetupError("A config value is not ASCII. Run in a UTF-8 locale.") from None
        conf([], project="rackwright", default_config_files=list(map(str, copies)), default_config_dirs=[])
    conf.set_default("state_path", literal(str(state_folder.default())))
    if state_dir is not None:
        conf.set_override("state_path", literal(str(state_dir.absolute())))
    if files:
        conf.set_override("config_folder", literal(str(files[-1].absolute().parent)))
    _check_values(conf, options, settings)
    if conf.auth_strategy != "keystone":
        unread = (each for each in settings if each.section == "keystone_authtoken")
        why = "does not apply: auth_strategy is not keystone."
        notes += [f"{each.place}: [{each.section}] {each.name} {why}" for each in unread]
    return conf, [*notes, *_unknown(settings, options)]


def located(conf: cfg.ConfigOpts, name: str) -> Path:
    """The file that an option names. A relative path starts at the last config file's folder."""
    return Path(conf.config_folder or ".", name)


def _translated(settings: list[_Setting], predecessors: Predecessors, notes: list[str]) -> Iterator[_Setting]:
    for setting in settings:
        key = f"[{setting.section}] {setting.name}"
        if new := predecessors.renamed.get(key):
            yield replace(setting, section=new[0], name=new[1])
        elif reason := predecessors.why_retired(key, setting.lines[0]):
            notes.append(f"{setting.place}: {key} does not apply: {reason}")
        else:
            yield setting


def _spelled(setting: _Setting) -> str:
    """The parser takes one pair of quotes off, whatever is inside them."""
    first, *more = setting.lines
    return "\n ".join([f'[{setting.section}]\n{setting.name} = "{first}"', *more]) + "\n"


def literal(value: str) -> str:
    """Keep oslo.config from reading a dollar sign as a reference to another option."""
    return value.replace("$", "$$")


def _check_values(conf: cfg.ConfigOpts, options: OptionGroups, settings: list[_Setting]) -> None:
    places = {(setting.section, setting.name): f"{setting.place}: " for setting in settings}
    for section, opts in options.items():
        for opt in opts:
            which = f"{places.get((section, opt.dest), '')}[{section}] {opt.dest}"
            try:
                value = (conf if section == "DEFAULT" else conf[section])[opt.dest]
            except cfg.NoSuchOptError:
                raise SetupError(
                    f"{which} has a $ that names no option. Write $$ for a dollar sign."
                ) from None
            except (cfg.Error, ValueError) as error:
                reason = str(error).rpartition("is not valid: ")[2]
                raise SetupError(f"{which} is not valid: {reason}") from None
            if value in (None, "") and (opt.default is not None or opt.sample_default):
                raise SetupError(f"{which} has no value. Remove the line to use the default.")


def _unknown(settings: list[_Setting], options: OptionGroups) -> Iterator[str]:
    known = _names([*options.items(), *LIBRARY_OPTIONS.items()])
    # Which names [keystone_authtoken] takes depends on its auth_type.
    strangers = [
        each
        for each in settings
        if each.name not in known[each.section] and each.section != "keystone_authtoken"
    ]
    if not strangers:
        return
    # Listing these imports every messaging driver, so it waits until a name needs it.
    from oslo_messaging import opts as messaging_options

    for section, names in _names(messaging_options.list_opts()).items():
        known[section] |= names
    for setting in strangers:
        if setting.name not in known[setting.section]:
            yield f"{setting.place}: [{setting.section}] {setting.name} is not an option." + _hint(
                setting, known
            )


def _names(groups: Iterable[tuple[str | None, Iterable[cfg.Opt]]]) -> dict[str, set[str]]:
    names: dict[str, set[str]] = defaultdict(set)
    for section, opts in groups:
        names[section or "DEFAULT"].update(opt.dest for opt in opts)
    return names


def _hint(setting: _Setting, known: Mapping[str, set[str]]) -> str:
    if homes := [section for section, names in known.items() if setting.name in names]:
        return f" It belongs in [{homes[0]}]."
    return did_you_mean(setting.name, known[setting.section]) or did_you_mean(
        f"[{setting.section}] {setting.name}",
        (f"[{section}] {name}" for section, names in known.items() for name in names),
    )
