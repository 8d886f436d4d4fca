/* posix_fadvise, which is only watched. */
#include <fcntl.h>

#include "preload/bind.h"
#include "rewrite/files/files.h"

#define FADVISE(name)                                                                \
	EXPORT int name(int fd, off_t offset, off_t length, int advice)              \
	{                                                                            \
		if (advice == POSIX_FADV_WILLNEED && length >= (off_t)LARGE_REQUEST) \
			files_hinted(fd);                                            \
		return REAL(name)(fd, offset, length, advice);                       \
	}

FADVISE(posix_fadvise)
FADVISE(posix_fadvise64)
