"""Moving the demo's files into a folder, without replacing anything that is there."""

import filecmp
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tutelage._files import replacing


@contextmanager
def staged(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder, from which the named files are copied in if the block finishes.

    The demo is seeded, so a file that differs from the new one may be the user's, and is an error.
    """
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"{folder} is a file. Name a folder for the demo.")
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="tutelage-") as scratch:
        yield Path(scratch)
        present = [name for name in names if (folder / name).exists()]
        _, different, unreadable = filecmp.cmpfiles(folder, scratch, present, shallow=False)
        if others := different + unreadable:
            raise ValueError(
                f"{folder / others[0]} is not what this demo writes, so it will not be replaced. "
                "Move it, or name another folder."
            )
        for name in (name for name in names if name not in present):
            with replacing(folder / name) as stream:
                stream.write(Path(scratch, name).read_bytes())
