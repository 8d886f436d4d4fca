/* One large read of a regular file. */
#pragma once

#include <sys/stat.h>

#include "base/util.h"

struct request {
	int fd;
	int flags; /* of the open file */
	struct stat file;
	char *buffer;
	off_t offset;
	size_t length; /* no further than the end of the file */
};
