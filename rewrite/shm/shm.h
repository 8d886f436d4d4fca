/* What the hooks call to account for /dev/shm, and to rescue what does not fit it. */
#pragma once

#include <sys/types.h>

#include "base/shm_mount.h"
#include "base/text.h"

/* ftruncate, fallocate or posix_fallocate. */
struct sizing {
	int (*real)(const struct sizing *call); /* returns 0 or an errno, and leaves errno alone */
	int fd;
	bool allocates;
	int mode; /* fallocate's */
	off_t offset;
	off_t length;
};

/* Makes the call. Returns as `real` does. */
int shm_size(const struct sizing *call);

static inline bool shm_has_path(const char *path)
{
	return path[0] == '/' && path[1] == 'd' && after_prefix(path, SHM_FOLDER "/");
}

/*
 * Takes the result of the real call, with its errno, and returns the one for the caller: a rescued
 * segment's name is a link, which O_NOFOLLOW refuses. `name` is what follows /dev/shm/.
 */
int shm_opened(int fd, const char *name, int flags, mode_t mode);

/* Before shm_unlink. The segment may be what has filled the mount, and then this is the last sign.
 */
void shm_look_if_full(void);

/* Makes the real call. Without a launcher, this is what removes a file under --shm-dir. */
int shm_remove(int (*real)(const char *), const char *argument, bool is_shm_name);
