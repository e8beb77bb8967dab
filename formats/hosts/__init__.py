"""The files other than ELF that hold containers, or hold files that do.

coff            the sections of COFF objects and PE files
coff_sections   adding sections to a COFF object, and removing them
archive         reading and building `ar` archives
archive_edit    giving an archive's members other contents
zip             checking and writing zip files, such as wheels
"""

# Here, so that telling a file's kind imports none of the codecs.
ARCHIVE_MAGIC, THIN_ARCHIVE_MAGIC = b"!<arch>\n", b"!<thin>\n"
ZIP_MAGIC = b"PK\x03\x04"
