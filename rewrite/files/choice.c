/* Which reads go direct: the rule that docs/reads.md states. */
#include "rewrite/files/choice.h"

#include <sys/auxv.h>

#include "base/filesystem.h"
#include "base/sys.h"
#include "rewrite/files/cache.h"
#include "rewrite/files/files.h"

/* Direct I/O costs every reader a pass over the device; the cache costs one in all. */
static bool is_one_shot(const struct settings *told)
{
	return told->options.reads.mode == READS_DIRECT || told->ranks.on_node == 1;
}

static bool is_large_file(const struct stat *file)
{
	return S_ISREG(file->st_mode) && (uint64_t)file->st_size >= LARGE_FILE;
}

/* A program that asked for O_DIRECT itself must still get EINVAL for a misaligned buffer. */
static bool is_buffered_reader(int flags)
{
	return flags >= 0 && !(flags & (O_DIRECT | O_PATH)) &&
	       ((flags & O_ACCMODE) == O_RDONLY || (flags & O_ACCMODE) == O_RDWR);
}

/* Memory and FUSE accept O_DIRECT to no purpose, and over a network it can cost minutes. */
static bool is_on_local_disk(int fd)
{
	struct statfs info = { 0 };

	return SYS(fstatfs, fd, &info) == 0 && filesystem_kind(&info) == FILESYSTEM_DISK;
}

/* Opening the file again would break the lease, with a signal that kills by default. */
static bool has_write_lease(int fd)
{
	return SYS(fcntl, fd, F_GETLEASE) == F_WRLCK;
}

bool file_suits_direct(const struct settings *told, struct request *request)
{
	if (told->options.reads.mode == READS_OFF || !is_one_shot(told) ||
	    sys_fstat(request->fd, &request->file) < 0 || !is_large_file(&request->file))
		return false;
	request->flags = (int)SYS(fcntl, request->fd, F_GETFL);
	return is_buffered_reader(request->flags) && is_on_local_disk(request->fd) &&
	       !has_write_lease(request->fd);
}

/* The kernel refuses these outright, however little the file has left to give. */
static bool is_refused(const struct request *request, size_t count)
{
	static const uint64_t user_space = (uint64_t)1 << 47;

	return request->offset < 0 || count >= user_space ||
	       (uintptr_t)request->buffer >= user_space - count;
}

bool range_suits_direct(struct request *request, size_t count)
{
	/* No read returns more. */
	size_t most = round_down(INT32_MAX, getauxval(AT_PAGESZ));

	if (is_refused(request, count) || request->offset >= request->file.st_size)
		return false;
	request->length = least(least(count, most), request->file.st_size - request->offset);
	return request->length >= LARGE_REQUEST && range_is_cold(request);
}
