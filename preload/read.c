/* The read family. A fortified call that overruns its buffer goes to libc, which aborts. */
#include <unistd.h>

#include "preload/bind.h"
#include "rewrite/files/files.h"

EXPORT ssize_t read(int fd, void *buffer, size_t count)
{
	if (!files_wants_read(count))
		return REAL(read)(fd, buffer, count);
	return files_read(REAL(read), REAL(pread), fd, buffer, count);
}

EXPORT ssize_t __read_chk(int fd, void *buffer, size_t count, size_t room);
EXPORT ssize_t __read_chk(int fd, void *buffer, size_t count, size_t room)
{
	if (!files_wants_read(count) || count > room)
		return REAL(__read_chk)(fd, buffer, count, room);
	return files_read(REAL(read), REAL(pread), fd, buffer, count);
}

#define PREAD_PAIR(plain, fortified)                                                             \
	EXPORT ssize_t plain(int fd, void *buffer, size_t count, off_t offset)                   \
	{                                                                                        \
		if (!files_wants_read(count))                                                    \
			return REAL(plain)(fd, buffer, count, offset);                           \
		return files_pread(REAL(plain), fd, buffer, count, offset);                      \
	}                                                                                        \
	EXPORT ssize_t fortified(int fd, void *buffer, size_t count, off_t offset, size_t room); \
	EXPORT ssize_t fortified(int fd, void *buffer, size_t count, off_t offset, size_t room)  \
	{                                                                                        \
		if (!files_wants_read(count) || count > room)                                    \
			return REAL(fortified)(fd, buffer, count, offset, room);                 \
		return files_pread(REAL(plain), fd, buffer, count, offset);                      \
	}

PREAD_PAIR(pread, __pread_chk)
PREAD_PAIR(pread64, __pread64_chk)
