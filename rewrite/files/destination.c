/* Writing to the job's buffer, which may have bad pages. */
#include "rewrite/files/destination.h"

#include <string.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include "base/sys.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

/* This fails on a page that a store would fault on, and on any page before Linux 5.14. */
enum destination destination_prepare(char *to, size_t length)
{
	uintptr_t start = round_down((uintptr_t)to, getauxval(AT_PAGESZ));

	return SYS(madvise, start, (uintptr_t)to + length - start, MADV_POPULATE_WRITE) == 0
		       ? DESTINATION_WRITABLE
		       : DESTINATION_DOUBTFUL;
}

size_t destination_copy(enum destination state, char *to, const char *from, size_t length)
{
	if (state == DESTINATION_WRITABLE) {
		memcpy(to, from, length);
		return length;
	}

	/* The job's buffer is the local side, which the kernel writes exactly as read does. */
	struct iovec local = { to, length };
	struct iovec remote = { (void *)from, length };
	long copied = SYS(process_vm_readv, SYS(gettid), &local, 1, &remote, 1, 0);

	return copied > 0 ? (size_t)copied : 0;
}
