"""Files and objects that other programs wrote, and safe writing of our own."""

from embedtrust._io._atomic import atomic_file, flush, move_all
