/* The input is a script that writes a data directory. Random bytes in a file would never get past a
 * checksum, so the script says what to write, and the checksums are made to fit.
 *
 * Its pieces are parted by "##". A piece is a record, unless it starts with '!' and one of these letters.
 * Each operand is a byte, and 0 if it is missing.
 *
 *   b bytes...             adds them to the payload, with no record's length before them
 *   f kind extent length   frames the payload, and compresses a block; the last two are the fields' errors
 *   u kind extent length   the same, never compressed
 *   j bytes...             appends them to the file as they are
 *   x low high mask        flips bits of the file
 *   h at mask              flips bits of the file's header, and corrects its checksum
 *   t count                cuts that many bytes off the file
 *   n skip                 leaves the file as it stands for the next segment, or a later one
 *
 * What the script leaves open is closed properly, so records alone make a sound directory. */
#pragma once

#include "base/bytes.h"

/* The script starts in the checkpoint, or else in the first segment behind an empty one. */
void fuzz_stored(Bytes script, bool in_checkpoint);
