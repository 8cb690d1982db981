"""Notices new, changed and removed model files.

It polls `stat`, which sees through Kubernetes' symlink swaps and works on network mounts, where
file events do not arrive.
"""

from collections.abc import Sequence
from pathlib import Path

from limner.images.listing import visible_entries
from limner.model.file import BUNDLED, model_path
from limner.server.errors import StartError

Stamp = tuple[Path, int, int, int]


def model_name(path: Path) -> str:
    """Replies and metrics carry it, so it must be valid text even if the file's name is not."""
    return path.stem.encode(errors="replace").decode()


class ModelWatcher:
    def __init__(self, sources: Sequence[str]) -> None:
        self._paths = [model_path(source) for source in sources or BUNDLED]
        self._folders = {path for path in self._paths if path.is_dir()}
        self._stamps: dict[str, Stamp] = {}
        self._missing: set[str] = set()

    def is_named(self, path: Path) -> bool:
        """Whether the operator named this file, rather than its folder."""
        return path in self._paths

    def at_start(self) -> dict[str, Path]:
        """Every model's path by its name, in the order given."""
        found: dict[str, Path] = {}
        for path in self._files():
            if found.setdefault(model_name(path), path) != path:
                raise StartError(
                    f"{found[model_name(path)]} and {path} have one name; rename one of them"
                )
        if not found:
            raise StartError(f"there is no .onnx file in {', '.join(map(str, self._paths))}")
        self.changes()
        return found

    def changes(self) -> dict[str, Path | None]:
        """By name: a new or changed file, or None for one that is gone.

        A file is gone once it is missed twice, so that deleting and then copying leaves no gap.
        """
        stamps: dict[str, Stamp] = {}
        try:
            for path in self._files():
                if path.is_file() and model_name(path) not in stamps:
                    stat = path.stat()
                    stamps[model_name(path)] = (path, stat.st_ino, stat.st_size, stat.st_ctime_ns)
        except OSError:  # caught in mid-swap, or the mount is away: look again next time
            return {}
        absent = self._stamps.keys() - stamps.keys()
        gone, self._missing = absent & self._missing, absent - self._missing
        changed = {
            name: stamp[0] for name, stamp in stamps.items() if stamp != self._stamps.get(name)
        }
        self._stamps = stamps | {name: self._stamps[name] for name in self._missing}
        return {**changed, **dict.fromkeys(gone)}

    def _files(self) -> list[Path]:
        files = []
        for path in self._paths:
            if path in self._folders:
                names = (entry.name for entry in visible_entries(path))
                files += [path / name for name in names if name.lower().endswith(".onnx")]
            else:
                files.append(path)
        return files
