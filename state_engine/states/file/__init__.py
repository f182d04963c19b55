"""The `file` states."""

from state_engine.registry import LazyStates

STATES = LazyStates(
    __name__,
    managed="managed.Managed",
    serialize="managed.Serialize",
    directory="directories.Directory",
    recurse="recurse.Recurse",
    symlink="paths.Symlink",
    absent="paths.Absent",
    exists="paths.Exists",
    missing="paths.NotThere",
    touch="paths.Touch",
    copy="moves.Copy",
    rename="moves.Rename",
    replace="edits.Replace",
    comment="edits.Comment",
    uncomment="edits.Uncomment",
    append="blocks.Append",
    prepend="blocks.Prepend",
    blockreplace="blocks.BlockReplace",
    line="line.Line",
)
