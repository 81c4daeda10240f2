"""A folder in which the demo may replace its own files, and no others."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from tutelage._files import replacing

# The digests of the files that a demo has written here. A file that was edited no longer matches.
LEDGER = ".tutelage-demo"


@contextmanager
def staged(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder, from which the named files move in if the block finishes."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder for the demo.")
    ledger = folder / LEDGER
    own = ledger.read_bytes().split() if ledger.exists() else []
    present = [folder / name for name in names if (folder / name).exists()]
    for path in present:
        if not path.is_file() or _digest(path) not in own:
            raise ValueError(
                f"{path} is not as the demo left it, so it will not be replaced. Move it, or "
                "name another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".tutelage-", dir=folder) as scratch:
        yield Path(scratch)
        drafts = [Path(scratch, name) for name in names]
        with replacing(ledger) as stream:
            stream.write(b"\n".join(sorted({*own, *map(_digest, drafts)})))
        for draft in drafts:
            draft.replace(folder / draft.name)


def _digest(path: Path) -> bytes:
    return sha256(path.read_bytes()).hexdigest().encode()
