/* The write family. */
#include <unistd.h>

#include "preload/calls.h"

PLAIN(write, write, const void)
AT_OFFSET(pwrite, write, const void)
AT_OFFSET(pwrite64, write, const void)
VECTOR(writev, write)
VECTOR_AT_OFFSET(pwritev, write)
VECTOR_AT_OFFSET(pwritev64, write)
VECTOR_WITH_FLAGS(pwritev2, write)
VECTOR_WITH_FLAGS(pwritev64v2, write)
