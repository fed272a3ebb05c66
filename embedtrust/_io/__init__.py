"""Files and objects that other programs wrote, and safe writing and reading of our own."""

from embedtrust._io._archive import (
    MAX_BYTES,
    check_destination,
    read_archive,
    reporting_damage,
    write_archive,
)
from embedtrust._io._atomic import atomic_file, copy_access, flush, move_all
