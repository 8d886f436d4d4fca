/*
 * pyarrow announces each large read with POSIX_FADV_WILLNEED, and the kernel caches its first few
 * MiB. The hint is obeyed, since it may be meant for another reader, and undone once it is spent.
 */
#include "rewrite/files/hints.h"

#include <stdatomic.h>

#include "base/settings.h"
#include "base/sys.h"
#include "rewrite/files/storage.h"

/* The keys of the files that were hinted at last. */
static _Atomic uint64_t hinted[64];

void files_hinted(int fd)
{
	struct stat file;

	if (settings() && glance_at_file(fd, &file))
		hinted[file_key(&file) % COUNT_OF(hinted)] = file_key(&file);
}

void drop_what_was_hinted(const struct request *request, size_t bytes)
{
	uint64_t key = file_key(&request->file);

	if (bytes && hinted[key % COUNT_OF(hinted)] == key)
		SYS(fadvise64, request->fd, request->offset, bytes, POSIX_FADV_DONTNEED);
}
