"""Between a saved model and its file."""

import hashlib
import json
import math
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any, Literal, NoReturn

import msgspec
import numpy as np

from steadfit._base import VERSION, InputError
from steadfit._base.sizes import MAX_SAVED_BYTES

from .checks import require
from .format import FORMAT, FORMAT_VERSION, Saved
from .loaded import LoadedEquation

_Number = float | Literal["inf", "-inf", "nan"]
_Numbers = _Number | list[_Number | list[_Number | list[_Number]]]
_HEADER = ("format", "version", "written_by", "sha256")


def read(path: str | os.PathLike[str]) -> LoadedEquation:
    file = _path(path)
    name = repr(os.fspath(path))
    if not os.path.isfile(file):
        raise InputError(f"There is no file {name}. Pass the path that was given to save().")
    if (size := file.stat().st_size) > MAX_SAVED_BYTES:
        raise InputError(
            f"{name} has {size:,} bytes, and a saved model has at most {MAX_SAVED_BYTES:,}. Pass "
            "a file that save() wrote."
        )
    try:
        document = json.loads(file.read_bytes(), parse_constant=_refuse_constant)
        require(isinstance(document, dict), "it is not a JSON object")
        require(document.get("format") == FORMAT, f'it lacks "format": "{FORMAT}"')
        version = document.get("version")
        require(type(version) is int and version > 0, "it has no version")
        if version <= FORMAT_VERSION:
            content = {key: part for key, part in document.items() if key not in _HEADER}
            require(document.get("sha256") == checksum(content), "it does not match its checksum")
            return _equation(content)
    except (ValueError, OverflowError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(
            f"{name} is damaged, or is not a saved steadfit model: {str(error)[:200].rstrip('.')}. "
            "Copy it again, or save the fit again."
        ) from None
    raise InputError(
        f"{name} is in version {version} of the saved format, and steadfit {VERSION} reads up to "
        f"version {FORMAT_VERSION}. Upgrade steadfit."
    )


def write(saved: Saved, path: object) -> None:
    file, content = _path(path), msgspec.to_builtins(saved, enc_hook=_numbers)
    try:
        _equation(content)
    except (ValueError, msgspec.ValidationError) as error:
        raise InputError(f"The model cannot be saved, since it would not load: {error}.") from None
    header = zip(_HEADER, (FORMAT, FORMAT_VERSION, VERSION, checksum(content)), strict=True)
    # Half a surrogate pair has no UTF-8, and its escape is JSON's too.
    text = f"{_laid_out({**dict(header), **content})}\n".encode(errors="backslashreplace")
    if len(text) > MAX_SAVED_BYTES:
        raise InputError(
            f"The saved model would have {len(text):,} bytes, and may have {MAX_SAVED_BYTES:,}. "
            "Use fewer columns or, for survival curves, pass a few times=."
        )
    if not file.parent.is_dir() or (file.exists() and not file.is_file()):
        raise InputError(f"path must name a file in a folder that exists, not {str(path)!r}.")
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".steadfit-") as folder:
        with open(draft := Path(folder, "draft"), "wb") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            shutil.copymode(file, draft)
        os.replace(draft, file)


def checksum(content: object) -> str:
    """It does not depend on the file's layout or line endings."""
    text = json.dumps(content, sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _equation(content: object) -> LoadedEquation:
    return LoadedEquation(msgspec.convert(content, Saved, dec_hook=_array))


def _path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or "\0" in os.fsdecode(path):
        raise InputError(f"path must be the name of a file, not {type(path).__name__}.")
    return Path(os.path.realpath(os.path.expanduser(os.fsdecode(path))))


def _laid_out(part: Any, indent: str = "") -> str:
    """What is short, or a list of plain values, has one line."""
    items = list(part.values()) if isinstance(part, dict) else part
    is_flat = not isinstance(items, list) or not any(isinstance(i, dict | list) for i in items)
    line = json.dumps(part, ensure_ascii=False)
    if is_flat or len(indent + line) < 90:
        return line
    inner = indent + "  "
    lines = [_laid_out(item, inner) for item in items]
    if isinstance(part, dict):
        lines = [f"{json.dumps(key)}: {text}" for key, text in zip(part, lines, strict=True)]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{line[-1]}"


def _numbers(array: Any) -> Any:
    if np.isfinite(array).all():
        return array.tolist()
    spelled = np.frompyfunc(lambda x: x if math.isfinite(x) else str(x), 1, 1)(array)
    return np.asarray(spelled, object).tolist()


def _array(_: type, numbers: object) -> Any:
    return np.array(msgspec.convert(numbers, _Numbers), np.float64)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")
